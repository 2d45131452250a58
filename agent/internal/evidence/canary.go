package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Bounds on one user's canaries.
const (
	maxCanaries = 4
	maxObserved = 2000
	canaryTime  = 30 * time.Minute
)

// A canary is one run of `tollrun canary`. The Recorder's mutex guards it.
type canary struct {
	client tracing.Client
	word   string
	tree   *tracing.Tree

	records []protocol.Record
	writers map[int]int  // from the pid that the daemon knows to the one in the records
	hooks   map[int]bool // the pids of the traced ones
	git     []string
	dropped uint64
}

func (c *canary) hasRoom(used int) bool {
	if used >= maxObserved {
		c.dropped++
	}
	return used < maxObserved
}

// observe tells the canary what it sees between two requests.
func (r *Recorder) observe(client tracing.Client, word string, conn *protocol.Conn) error {
	if !strings.HasPrefix(word, protocol.ExperimentPrefix) || len(word) > maxName {
		return fmt.Errorf("a canary's word must start with %s and have at most %d bytes", protocol.ExperimentPrefix, maxName)
	}
	c := &canary{client: client, word: word, writers: map[int]int{}, hooks: map[int]bool{}}
	if err := r.addCanary(c); err != nil {
		return err
	}
	defer func() {
		r.mu.Lock()
		delete(r.canaries, c)
		r.mu.Unlock()
		r.checkpointSoon()
	}()
	tree := r.options.Tracer.WatchClient(client)
	r.mu.Lock()
	c.tree = tree
	r.mu.Unlock()
	before, err := r.events.Losses()
	if err != nil {
		return err
	}
	_, missing := r.options.Tracer.Name()
	seen := protocol.Observation{Observer: cmp.Or(r.observer, verdict.Marker), Missing: missing}
	if err := reply(conn, protocol.EvidenceReply{Observation: &seen}); err != nil {
		return err
	}

	_ = conn.SetDeadline(time.Now().Add(canaryTime)) // fails only when the read does
	if _, err := conn.ReadRequest(); err != nil {
		return err
	}
	if err := r.events.Await(func() {}); err != nil {
		return err
	}
	after, err := r.events.Losses()
	if err != nil {
		return err
	}
	r.mu.Lock()
	seen.Records, seen.Git = slices.Clone(c.records), slices.Clone(c.git)
	seen.Lost = c.dropped + after.Events - before.Events + after.Marks - before.Marks
	for known, written := range c.writers {
		if c.hooks[known] {
			seen.Hooks = append(seen.Hooks, written)
		}
	}
	r.mu.Unlock()
	return reply(conn, protocol.EvidenceReply{Observation: &seen})
}

func (r *Recorder) addCanary(c *canary) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	theirs := 0
	for other := range r.canaries {
		if other.client.User() == c.client.User() {
			theirs++
		}
	}
	if theirs >= maxCanaries {
		return fmt.Errorf("this user already runs %d canaries", maxCanaries)
	}
	r.canaries[c] = true
	return nil
}

// InCanary reports whether a client is a canary or descends from one. Such a hook has no harness.
func (r *Recorder) InCanary(client tracing.Client) bool { return r.canaryAround(client) != nil }

// canaryAround finds the canary that a client is or descends from. That needs no tracer.
func (r *Recorder) canaryAround(client tracing.Client) *canary {
	canaries := map[proc.Process]*canary{}
	r.mu.Lock()
	for c := range r.canaries {
		if c.client.User() == client.User() {
			canaries[c.client.Process] = c
		}
	}
	r.mu.Unlock()
	var err error
	for process := client.Process; len(canaries) > 0 && err == nil; process, err = process.Parent() {
		if c := canaries[process]; c != nil {
			return c
		}
	}
	return nil
}

// keepForCanary keeps a canary's record out of the store. An ingress may lead
// through a server that is no descendant of the canary: then the word tells.
func (r *Recorder) keepForCanary(c *canary, client tracing.Client, record protocol.Record, hookPID int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.canaries {
		if c == nil && other.client.User() == client.User() && strings.Contains(record.Command, other.word) {
			c = other
		}
	}
	if c == nil {
		return false
	}
	wanted := record.Kind == protocol.RecordDenial || record.Kind == protocol.RecordFault
	if wanted && c.hasRoom(len(c.records)) {
		record.Argv, record.Policy = nil, nil
		c.records, c.writers[hookPID] = append(c.records, record), record.PID
	}
	return true
}

// showCanaries reports whether an exec is part of one.
func (r *Recorder) showCanaries(exec tracing.Event) (inCanary bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.canaries {
		beneath := exec.Tree.Within(c.tree)
		// Outside the watched trees the container is not known, and no denial is followed.
		theirs := beneath || exec.Tree != nil && exec.Tree.User == c.client.User() ||
			exec.Tree == nil && exec.UID == c.client.UID && c.client.Container == ""
		switch {
		case theirs && exec.Program == bpf.Hook && c.hasRoom(len(c.hooks)):
			c.hooks[exec.Process.PID] = true
		case theirs && exec.Program != bpf.Hook && strings.Contains(exec.Path, c.word):
			inCanary = true
			if c.hasRoom(len(c.git)) {
				c.git = append(c.git, exec.Path)
			}
		}
	}
	return inCanary
}
