//go:build linux || darwin

package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFacts(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	// macOS hides the environment of its own programs, so this one is perl.
	s := start(t, `cd '`+dir+`'; (trap '' HUP; MARK=one exec perl -e '$| = 1; print "$$\n"; sleep 900' '' last) & wait`)
	child := s.process()
	if argv := child.Argv(); len(argv) != 5 || argv[3] != "" || argv[4] != "last" || child.Dir() != dir {
		t.Errorf("argv %q in %s", argv, child.Dir())
	}
	if got := child.Ancestors(); len(got) < 2 || got[0] != s.Process || got[1].PID != os.Getpid() {
		t.Errorf("ancestors = %v", got)
	}
	if !child.IgnoresHangup() || child.Memory() <= 0 || child.Age() > patience {
		t.Errorf("ignores SIGHUP %v, memory %d, age %v", child.IgnoresHangup(), child.Memory(), child.Age())
	}
	if got := child.HasVariable([]string{"MARK=on", "ARK=one", "", "MARK=one"}); got != 3 || s.HasVariable([]string{"MARK=one"}) != -1 {
		t.Errorf("found entry %d", got)
	}
	status, err := child.Status()
	if err != nil || status.Parent != s.PID || status.Group != s.PID || !strings.HasPrefix(status.Name, "perl") || status.Stopped {
		t.Errorf("status = %+v, %v", status, err)
	}

	earlier := Process{PID: child.PID, Start: child.Start - 1}
	if earlier.Argv() != nil || earlier.Dir() != "" || earlier.Memory() != 0 || earlier.IgnoresHangup() || earlier.HasVariable([]string{"MARK=one"}) != -1 {
		t.Error("an earlier process with the same pid has the facts of the later one")
	}
}

func TestTableFollowsStartsAndEnds(t *testing.T) {
	var table Table
	all, err := table.Refresh()
	if err != nil || !slices.ContainsFunc(all, func(s Status) bool { return s.PID == os.Getpid() }) {
		t.Fatalf("the first refresh lacks this process: %v", err)
	}
	_, mark := table.Since(0)

	s := start(t, "sleep 900 & echo $!; read go")
	child := s.process()
	started, err := table.Refresh()
	check(t, err)
	again, err := table.Refresh()
	check(t, err)
	since, _ := table.Since(mark)
	if !slices.Contains(processesOf(started), child) || slices.Contains(processesOf(again), child) || !slices.Contains(processesOf(since), child) {
		t.Errorf("%v is new in %v, then in %v, and since the mark in %v", child, started, again, since)
	}
	if got := processesOf(table.Family(s.Process)); !slices.Equal(got, []Process{s.Process, child}) {
		t.Errorf("family = %v", got)
	}

	s.proceed()
	check(t, s.cmd.Wait())
	_, err = table.Refresh()
	check(t, err)
	if _, listed := table.Get(s.PID); listed {
		t.Error("a process that was reaped is listed")
	}
	if orphan, listed := table.Get(child.PID); !listed || orphan.Parent == s.PID {
		t.Errorf("the orphan's row is %+v", orphan)
	}
}
