//go:build unix

package cgroup

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

// promises hold for every kind of tree. Each gets a way to open hosts of one name.
var promises = []struct {
	name string
	test func(t *testing.T, open func() *Host)
}{
	{"kill ends daemons and those that ignore SIGTERM", killEndsAll},
	{"leftovers keep the tree alive", leftoversCount},
	{"kill outruns forks", killOutrunsForks},
	{"usage counts anonymous memory", usageCounts},
	{"a server is handed back with its children", handBack},
	{"a running tree is adopted without its neighbours", adopt},
	{"another host recovers the tree", recoverTree},
	{"a job that is moved late is counted in full", lateJobIsCounted},
	{"spared processes stay outside", sparedStayOutside},
	{"an orphan is added and handed back", orphanIsAdded},
	{"a job beside another takes its processes", jobBesideAnother},
	{"a frozen job is thawed by another host or by SIGTERM", freezeAndThaw},
	{"a frozen job thaws when its host is stopped or killed", frozenTreeOutlivesItsHost},
	{"kill ends a frozen job", killEndsFrozen},
	{"the process limit is reported", processLimitIsReported},
}

func keepsPromises(t *testing.T, open func(t *testing.T, name string) *Host) {
	for _, promise := range promises {
		t.Run(promise.name, func(t *testing.T) {
			name := t.TempDir()
			promise.test(t, func() *Host { return open(t, name) })
		})
	}
}

func TestProcessGroups(t *testing.T) {
	keepsPromises(t, func(t *testing.T, name string) *Host { return openHost(t, Options{Name: name, Portable: true}) })
}

func wantMembers(t *testing.T, tree Tree, want ...Process) {
	t.Helper()
	got, err := tree.Members()
	slices.SortFunc(want, byAge)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("members = %v, %v, want %v", got, err, want)
	}
	for _, p := range want {
		if !tree.Contains(p) {
			t.Fatalf("member %v is not contained", p)
		}
	}
}

func killEndsAll(t *testing.T, open func() *Host) {
	s, neighbour := hold(t, `sleep 900 & echo $!; read go; setsid sh -c 'trap "" TERM; echo $$; exec sleep 900' & wait`), hold(t, "")
	tree := contain(t, open(), Spec{Main: s.Process, Memory: 256 << 20})
	polite := s.release().process()
	stubborn := s.release().process()
	wantMembers(t, tree, s.Process, polite, stubborn)

	check(t, tree.Signal(syscall.SIGTERM))
	check(t, errors.Join(s.Wait(patiently(t)), polite.Wait(patiently(t))))
	wantMembers(t, tree, stubborn)

	finish(t, tree)
	if stubborn.Alive() || !neighbour.Alive() || tree.Contains(neighbour.Process) {
		t.Errorf("the daemon lives: %v; the neighbour lives: %v", stubborn.Alive(), neighbour.Alive())
	}
}

func leftoversCount(t *testing.T, open func() *Host) {
	s := hold(t, "sleep 900 & echo $!")
	tree := contain(t, open(), Spec{Main: s.Process})
	leftover := s.release().process()
	check(t, s.cmd.Wait())

	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := tree.Wait(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Wait = %v while a leftover runs", err)
	}
	if err := tree.Remove(); !errors.Is(err, ErrNotEmpty) {
		t.Errorf("Remove = %v while a leftover runs", err)
	}
	wantMembers(t, tree, leftover)

	done := make(chan error)
	go func() { done <- tree.Wait(patiently(t)) }()
	end(t, leftover)
	check(t, <-done)
}

func killOutrunsForks(t *testing.T, open func() *Host) {
	s := hold(t, "i=0; while [ $i -lt 200 ]; do sleep 900 & i=$((i+1)); [ $i = 3 ] && echo forking; done; wait")
	tree := contain(t, open(), Spec{Main: s.Process})
	s.release().line()
	finish(t, tree)
	table, err := new(proc.Table).Refresh()
	check(t, err)
	for _, row := range table {
		if row.Group == s.PID && !row.Ended {
			t.Errorf("process %d survived", row.PID)
		}
	}
}

func usageCounts(t *testing.T, open func() *Host) {
	s := hold(t, "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; $HOG 24 & wait")
	tree := contain(t, open(), Spec{Main: s.Process, Memory: 256 << 20})
	s.release().line()
	eventually(t, "the memory is counted", func() bool { return must[Usage](t)(tree.Usage()).Memory >= 22<<20 })
	finish(t, tree)
	if u := must[Usage](t)(tree.Usage()); u.Memory != 0 || u.Peak < 22<<20 || u.Peak > 128<<20 || u.CPU <= 0 || u.OOM != NoOOM {
		t.Errorf("final usage = %+v", u)
	}
}

func handBack(t *testing.T, open func() *Host) {
	s := hold(t, `sh -c 'echo $$; sleep 900 & echo $!; wait' &`)
	tree := contain(t, open(), Spec{Main: s.Process, Memory: 256 << 20})
	server := s.release().process()
	worker := s.process()
	check(t, s.cmd.Wait())
	done := make(chan error)
	go func() { done <- tree.Wait(patiently(t)) }()

	if err := tree.HandBack(hold(t, "").Process); !errors.Is(err, ErrNotMember) {
		t.Errorf("handing back a stranger = %v", err)
	}
	check(t, tree.HandBack(server))
	check(t, <-done)
	finish(t, tree)
	if !server.Alive() || !worker.Alive() {
		t.Error("the server died with the job")
	}
}

func adopt(t *testing.T, open func() *Host) {
	// Like a pipeline, the adopted process and its neighbour share a group.
	s := hold(t, `sleep 900 & echo $!; sh -c 'echo $$; sleep 900 & echo $!; wait' & wait`).release()
	neighbour, main, child := s.process(), s.process(), s.process()
	tree := contain(t, open(), Spec{Main: main, Running: true, Memory: 256 << 20})
	end(t, main)
	wantMembers(t, tree, child)
	finish(t, tree)
	if child.Alive() || !neighbour.Alive() {
		t.Errorf("the child lives: %v; the neighbour lives: %v", child.Alive(), neighbour.Alive())
	}
}

func recoverTree(t *testing.T, open func() *Host) {
	s := hold(t, "sleep 900 & echo $!")
	first := open()
	before := contain(t, first, Spec{Main: s.Process, Memory: 256 << 20})
	saved := before.Save()
	check(t, first.Close())
	leftover := s.release().process()
	check(t, s.cmd.Wait())

	second := open()
	after := must[Tree](t)(second.Recover(saved))
	check(t, second.RemoveOrphans([]Tree{after}))
	wantMembers(t, after, leftover)
	if after.Kind() != before.Kind() || after.Limited() != before.Limited() ||
		(after.Missing() == nil) != (before.Missing() == nil) {
		t.Errorf("recovered %s, saved %s", after.Save(), saved)
	}
	finish(t, after)
	// Recovering a tree that has ended is how a daemon learns of it.
	wantMembers(t, must[Tree](t)(second.Recover(saved)))

	if _, err := second.Recover(strings.Replace(saved, BootID(), "an earlier boot", 1)); !errors.Is(err, ErrGone) {
		t.Errorf("after a reboot, Recover = %v", err)
	}
}

func TestProcessGroupClaimsNoLimit(t *testing.T) {
	h := openHost(t, Options{Portable: true, Pool: 1 << 30})
	tree := contain(t, h, Spec{Main: hold(t, "").Process, Memory: 1 << 20})
	if h.Kind() != ProcessGroup || h.EnforcesPool() || h.Missing() == nil {
		t.Errorf("host: %s, enforces the pool %v, missing %v", h.Kind(), h.EnforcesPool(), h.Missing())
	}
	if tree.Kind() != ProcessGroup || tree.Limited() || tree.Missing() == nil {
		t.Errorf("tree: %s", tree.Save())
	}
}

// With a terminal, a command keeps its caller's group.
func TestProcessGroupSharedWithCaller(t *testing.T) {
	s := hold(t, `sleep 900 & echo $!; exec 3<&0; sh -c 'echo $$; read go <&3; sleep 900 & echo $!; wait' & wait`).release()
	earlier, main := s.process(), s.process()
	tree := contain(t, openHost(t, Options{Portable: true}), Spec{Main: main, Caller: s.Process})
	wantMembers(t, tree, main, s.release().process())
	finish(t, tree)
	if !s.Alive() || !earlier.Alive() {
		t.Error("the caller's group was killed")
	}
}

func TestProcessGroupNumberUsedAgain(t *testing.T) {
	s := hold(t, "sleep 900 & echo $!; wait").release()
	s.process()
	saved := savedTree{Group: &groupState{Main: Process{PID: s.PID, Start: s.Start - 1}, Leads: true, Session: must[proc.Status](t)(proc.Process(s.Process).Status()).Session}}
	wantMembers(t, must[Tree](t)(openHost(t, Options{Portable: true}).Recover(saved.encode(nil))))
}

func TestBadInput(t *testing.T) {
	h, s := openHost(t, Options{Portable: true}), hold(t, "")
	for _, spec := range []Spec{
		{ID: "", Main: s.Process},
		{ID: "a/../b", Main: s.Process},
		{ID: "a", Main: s.Process, Memory: -1},
		{ID: "a"},
	} {
		if _, err := h.Contain(spec); err == nil {
			t.Errorf("Contain accepts %+v", spec)
		}
	}
	for _, saved := range []string{"", "{}", `{"group":`} {
		if _, err := h.Recover(saved); err == nil || errors.Is(err, ErrGone) {
			t.Errorf("Recover(%q) = %v", saved, err)
		}
	}
}
