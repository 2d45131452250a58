//go:build linux

package storm

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// unguarded has no hook. It starts that many checks at a time, in order.
func (s storm) unguarded(slots int) outcome {
	return s.run(s.repository(), slots, func(*standin.Options) {})
}

// emptyHook is the floor for any hook that is written in Go.
func (s storm) emptyHook(slots int) outcome {
	return s.run(s.repository(), slots, func(o *standin.Options) { o.HookLine = "empty; exit $?" })
}

// searchCount raises the count until a check fails or the score gets worse.
func (s storm) searchCount() (count int, best outcome) {
	for slots := 1; slots <= len(s.commands); slots++ {
		o := s.unguarded(slots)
		fmt.Printf("    %d at a time: %v\n", slots, o.cells())
		if o.passed < o.of || count > 0 && s.score(o) >= s.score(best) {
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
	killer := exec.Command("earlyoom", "-r", "0")
	testutil.Must(s, killer.Start())
	defer func() { _, _ = killer.Process.Kill(), killer.Wait() }()
	return s.unguarded(len(s.commands))
}

// slice puts all sessions in one slice that may have nine tenths of the available
// memory. systemd-oomd watches it as Ubuntu has it watch a user's programs.
func (s storm) slice() outcome {
	e := s.repository()
	succeed(e, fmt.Sprintf("systemctl start systemd-oomd agents.slice && systemctl set-property --runtime agents.slice "+
		"MemoryMax=%d ManagedOOMMemoryPressure=kill ManagedOOMMemoryPressureLimit=50%%", s.available*9/10))
	defer succeed(e, "systemctl stop agents.slice systemd-oomd.socket systemd-oomd")
	scope := []string{"--scope", "--quiet", "--slice", "agents"}
	return s.run(e, len(s.commands), func(o *standin.Options) {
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
	daemon, err := proc.Find(e.Agent().PID)
	testutil.Must(s, err)
	var meter proc.Meter
	run = func() outcome {
		began, before, swapped := time.Now(), meter.ReadCPU([]proc.Process{daemon}).CPU, kernelCount(s.B, "pswpout")
		o := s.run(e, len(s.commands), func(o *standin.Options) { o.HookLine = standin.SessionLine })
		fmt.Printf("    the daemon took %v of CPU time, and %d MiB went to swap\n",
			meter.ReadCPU([]proc.Process{daemon}).CPU-before, (kernelCount(s.B, "pswpout")-swapped)*os.Getpagesize()>>20)
		for _, job := range e.Jobs() {
			if job.Created.Before(began) {
				continue
			}
			if len(testutil.JSON[protocol.Job](e, "job", "show", job.ID).Decisions) > 0 {
				o.held++
			}
			if *verbose {
				fmt.Print(e.Run("job", "show", job.ID).Stdout)
			}
		}
		return o
	}
	return run, func() { succeed(e, "tollrun daemon stop --force") }
}
