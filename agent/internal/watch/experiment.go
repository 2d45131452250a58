package watch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Bounds on one user's experiments.
const (
	maxExperiments = 4
	maxObserved    = 2000
	experimentTime = 30 * time.Minute
)

// An experiment is one run of the canary. The Watcher's mutex guards it.
type experiment struct {
	peer Peer
	word string

	records []protocol.Record
	writers map[int]int  // from the pid that the daemon knows to the one in the records
	hooks   map[int]bool // the pids of the traced ones
	git     []string
	dropped uint64
}

func (x *experiment) hasRoom(used int) bool {
	if used >= maxObserved {
		x.dropped++
	}
	return used < maxObserved
}

// observe tells the canary what it sees between two requests.
func (w *Watcher) observe(peer Peer, word string, conn *protocol.Conn) error {
	if !strings.HasPrefix(word, protocol.ExperimentPrefix) || len(word) > maxName {
		return fmt.Errorf("an experiment's word must start with %s and have at most %d bytes", protocol.ExperimentPrefix, maxName)
	}
	x := &experiment{peer: peer, word: word, writers: map[int]int{}, hooks: map[int]bool{}}
	if err := w.beginExperiment(x); err != nil {
		return err
	}
	t := &tree{principal: peer.principal(), root: peer.Process, experiment: x}
	defer func() {
		w.mu.Lock()
		delete(w.experiments, x)
		t.experiment = nil
		w.mu.Unlock()
		w.settleSoon()
	}()
	w.plant(t)
	before, err := w.stream.Losses()
	if err != nil {
		return err
	}
	seen := protocol.Observation{Observer: cmp.Or(w.observer, verdict.Marker), Missing: w.missing}
	if err := reply(conn, protocol.EvidenceReply{Observation: &seen}); err != nil {
		return err
	}

	_ = conn.SetDeadline(time.Now().Add(experimentTime)) // fails only when the read does
	if _, err := conn.ReadRequest(); err != nil {
		return err
	}
	if !w.stream.await(func() {}) {
		return errors.New("the tracer's reader is behind")
	}
	after, err := w.stream.Losses()
	if err != nil {
		return err
	}
	w.mu.Lock()
	seen.Records, seen.Git = slices.Clone(x.records), slices.Clone(x.git)
	seen.Lost = x.dropped + after.Events - before.Events + after.Marks - before.Marks
	for known, written := range x.writers {
		if x.hooks[known] {
			seen.Hooks = append(seen.Hooks, written)
		}
	}
	w.mu.Unlock()
	return reply(conn, protocol.EvidenceReply{Observation: &seen})
}

func (w *Watcher) beginExperiment(x *experiment) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	theirs := 0
	for other := range w.experiments {
		if other.peer.principal() == x.peer.principal() {
			theirs++
		}
	}
	if theirs >= maxExperiments {
		return fmt.Errorf("this user already runs %d canaries", maxExperiments)
	}
	w.experiments[x] = true
	return nil
}

// experimentAround finds the canary that a peer is or descends from. That needs no tracer.
func (w *Watcher) experimentAround(peer Peer) *experiment {
	canaries := map[cgroup.Process]*experiment{}
	w.mu.Lock()
	for x := range w.experiments {
		if x.peer.principal() == peer.principal() {
			canaries[x.peer.Process] = x
		}
	}
	w.mu.Unlock()
	var err error
	for process := peer.Process; len(canaries) > 0 && err == nil; process, err = process.Parent() {
		if x := canaries[process]; x != nil {
			return x
		}
	}
	return nil
}

// divert keeps an experiment's record out of the store. An ingress may lead
// through a server that is no descendant of the canary: then the word tells.
func (w *Watcher) divert(x *experiment, peer Peer, record protocol.Record, hookPID int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for other := range w.experiments {
		if x == nil && other.peer.principal() == peer.principal() && strings.Contains(record.Command, other.word) {
			x = other
		}
	}
	if x == nil {
		return false
	}
	wanted := record.Kind == protocol.RecordDenial || record.Kind == protocol.RecordFault
	if wanted && x.hasRoom(len(x.records)) {
		record.Argv, record.Policy = nil, nil
		x.records, x.writers[hookPID] = append(x.records, record), record.PID
	}
	return true
}

// showExperiments reports whether an exec is part of one. It needs the mutex.
func (w *Watcher) showExperiments(exec seenExec) (experimental bool) {
	for x := range w.experiments {
		beneath := exec.tree.innermost(func(t *tree) bool { return t.experiment == x }) != nil
		// Outside the watched trees the container is not known, and no denial is followed.
		theirs := beneath || exec.tree != nil && exec.tree.principal == x.peer.principal() ||
			exec.tree == nil && exec.UID == x.peer.UID && x.peer.Container == ""
		switch {
		case theirs && exec.Program == bpf.Hook && x.hasRoom(len(x.hooks)):
			x.hooks[exec.Process.PID] = true
		case theirs && exec.Program == bpf.Git && strings.Contains(exec.Path, x.word):
			if experimental = true; x.hasRoom(len(x.git)) {
				x.git = append(x.git, exec.Path)
			}
		}
	}
	return experimental
}
