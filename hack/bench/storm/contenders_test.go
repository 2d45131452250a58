//go:build linux

package storm

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// unguarded has no hook. It starts that many checks at a time, in order.
func (s storm) unguarded(slots int) outcome {
	return s.run(s.repository(), slots, func(*standin.Options) {})
}

// searchCount raises the count until a check fails or the score gets worse.
func (s storm) searchCount() (count int, best outcome) {
	for slots := 1; slots <= sessions; slots++ {
		o := s.unguarded(slots)
		fmt.Printf("    %d at a time: %v\n", slots, o.cells())
		if o.passed < sessions || count > 0 && s.score(o) >= s.score(best) {
			break
		}
		count, best = slots, o
	}
	if count == 0 {
		s.Fatal("the checks fail even one at a time")
	}
	return count, best
}

func (s storm) earlyoom() outcome {
	killer := exec.Command(filepath.Join(*peers, "earlyoom", "usr", "bin", "earlyoom"), "-r", "0")
	testutil.Must(s, killer.Start())
	defer func() { _, _ = killer.Process.Kill(), killer.Wait() }()
	return s.unguarded(sessions)
}

// scopes gives each session 60% of the machine. A fair share would be less than one check needs.
func (s storm) scopes() outcome {
	memory, err := (&cgroup.MachineReader{Whole: true}).Read()
	testutil.Must(s, err)
	scope := []string{"--scope", "--quiet", "-p", "OOMPolicy=continue", "-p", fmt.Sprint("MemoryMax=", memory.Total*6/10)}
	e := s.repository()
	return s.run(e, sessions, func(o *standin.Options) {
		o.Launch = func(argv []string) *exec.Cmd {
			cmd := e.Command("systemd-run", slices.Concat(scope, argv)...)
			cmd.Dir = o.Dir
			return cmd
		}
	})
}

// tollrun starts a new daemon, with no config but what init writes. Each run is in new worktrees.
func (s storm) tollrun() (run func() outcome, stop func()) {
	e := s.repository()
	succeed(e, "tollrun init --adapter claude-code")
	e.Agent()
	run = func() outcome {
		return s.run(e, sessions, func(o *standin.Options) { o.HookLine = standin.SessionLine })
	}
	return run, func() { succeed(e, "tollrun daemon stop --force") }
}
