//go:build linux

package storm

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

var everyone = []string{"none", "earlyoom", "slice", "fixed", "empty", "unseen", "seen"}

// A guest is the machine of the memory storms, as it is with the probe and eight idle sessions.
type guest struct{ cgroup.Machine }

func BenchmarkMemoryStorm(b *testing.B) {
	if !testutil.InGuest() {
		b.Fatal("this runs the machine out of memory: use make bench-storm")
	}
	// Once its own code is evicted, this program could not end a run that only thrashes.
	testutil.Must(b, syscall.Mlockall(syscall.MCL_CURRENT))
	p, e := startProbe(b), testutil.New(b)
	succeed(e, "systemctl stop systemd-oomd.socket systemd-oomd") // it runs only as a rival
	var idle []*standin.Harness
	for range 8 {
		idle = append(idle, e.HarnessWith(standin.Options{HookLine: standin.NoHook}))
	}
	machine, err := (&cgroup.MachineReader{Whole: true}).Read()
	testutil.Must(b, err)
	p.stop()
	for _, h := range idle {
		testutil.Must(b, h.Close())
	}
	g := guest{machine}
	fmt.Printf("%d MiB available, and %d MiB of swap\n", g.Available>>20, g.TotalSwap>>20)

	b.Run("over", func(b *testing.B) {
		g.checkOverload(compare("Eight scripts that need 3× the memory", g.scripts(b, 8, 3, everyone)))
	})
	b.Run("tools", func(b *testing.B) {
		g.checkOverload(compare("Eight real tools", func(int) storm { return g.tools(b) }))
	})
	b.Run("small", func(b *testing.B) {
		r := compare("Four scripts that need a quarter of the memory", g.scripts(b, 4, 0.25, []string{"none", "empty", "unseen", "seen"}))
		r.checkUnnoticed("unseen")
		r.checkUnnoticed("seen")
	})
	b.Run("fits", func(b *testing.B) {
		r := compare("Four scripts that need 70% of the memory", g.scripts(b, 4, 0.7, []string{"none", "empty", "unseen", "seen"}))
		if g.TotalSwap > 0 {
			r.checkUnnoticed("unseen")
		} else {
			r.count("unseen", bound.StormFailures, failed)
			r.check("unseen", bound.FitsUnseen, "none", total)
		}
		r.checkUnnoticed("seen")
	})
	b.Run("runaway", func(b *testing.B) {
		r := compare("A runaway beside three scripts", func(seed int) storm {
			s := g.scripts(b, 3, 0.4, []string{"none", "earlyoom", "slice", "unseen"})(seed)
			s.files["leak"], s.commands = "#!/bin/sh\nload runaway\n", append(s.commands, "./leak")
			s.extraTime = time.Duration(g.TotalSwap>>20/16) * time.Second // it first fills the swap, at no less than 16 MiB a second
			return s
		})
		r.count("unseen", bound.RunawayPeers, func(o outcome) int { return failed(o) - 1 })
		r.count("unseen", bound.RunawayUnexplained, func(o outcome) int { return max(1-o.explained, 0) })
		r.count("unseen", bound.MachineKills, func(o outcome) int { return o.machineKills })
	})
}

// scripts are commands that no rule knows, and that together need a multiple of the available memory.
// Their sizes differ by up to an eighth. Every other one first works for a while in little memory, as a compiler before its tests.
func (g guest) scripts(b *testing.B, count int, multiple float64, contenders []string) func(seed int) storm {
	work := *length * 3 << 10 // the MiB that a script reads, whatever its size
	return func(seed int) storm {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		s := storm{B: b, files: map[string]string{}, available: g.Available, contenders: contenders, score: total}
		for i := range count {
			size := int(multiple*float64(g.Available)/float64(count)*(0.875+random.Float64()/4)) >> 20
			passes := max(work/size, 1)
			script := "#!/bin/sh\n"
			if i%2 == 1 {
				script += fmt.Sprintf("load check %d %d || exit\n", size/8, 8*passes*(1+random.IntN(2))/2)
			}
			name := fmt.Sprint("analyse", i)
			s.files[name], s.commands = script+fmt.Sprintf("load check %d %d\n", size, passes), append(s.commands, "./"+name)
		}
		return s
	}
}

func (g guest) checkOverload(r results) {
	if g.TotalSwap > 0 {
		r.count("unseen", bound.StormFailures, failed)
	} else if len(r.runs["unseen"]) > 0 {
		losses := r.sum("unseen", func(o outcome) int { return min(failed(o), 1) })
		named(bound.StormRunsWithAKill, "unseen").Check(r.b, 100*float64(losses)/float64(len(r.runs["unseen"])), "")
		if len(r.runs["none"]) > 0 {
			named(bound.StormExtraKills, "unseen").Check(r.b, float64(max(r.sum("unseen", failed)-r.sum("none", failed), 0)), "")
		}
	}
	r.count("seen", bound.StormFailures, failed)
	r.check("unseen", bound.MemoryStormUnseen, "fixed", total)
	r.check("seen", bound.MemoryStormSeen, "fixed", total)
	for _, name := range ours {
		r.check(name, bound.StormSlowest, "fixed", worst)
		r.check(name, bound.StormProbe, "fixed", delay)
	}
}

func (r results) checkUnnoticed(name string) {
	r.count(name, bound.StormFailures, failed)
	r.count(name, bound.FitsFrozen, func(o outcome) int { return o.held })
	r.check(name, bound.FitsTotal, "none", total)
}
