package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/memory"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A simMachine runs made-up commands, under the real scheduler or under a fixed count of slots.
//
// Cores are shared among the threads that want them, and switching is free. When memory is
// full, frozen jobs go to swap first, and then a like share of each running one, which
// slows it. When swap is full too, the kernel kills the largest job.
type simMachine struct {
	memory, swap int64 // what jobs can have of each, beside the reserve
	cores        int
	step         time.Duration
	// sampled leaves leases to the sampler. Otherwise the kernel holds them.
	sampled bool
}

const (
	// A job with a tenth of its pages in swap runs at a third of its speed.
	simThrashing = 20
	// Swap moves all of the memory in this many seconds.
	simSwapSeconds = 10
	// A job that reaches its lease is answered this often in one step.
	simBells = 20
	// No run takes a day, unless it hangs.
	simForever = 24 * time.Hour
)

// A simCommand takes so many seconds alone. Its curve gives the share of its peak that it holds at each share of that time.
type simCommand struct {
	name    string
	peak    int64
	seconds float64
	curve   func(done float64) float64
	width   float64 // its cores, after the first fifth
	isCheck bool    // by its text
}

// A simRun is one run of a command. An agent begins each some time after its last result.
type simRun struct {
	*simCommand
	think time.Duration

	agent             *simAgent
	hook              Client
	id                string
	arrived           time.Duration
	done              float64 // in seconds
	cpu, cpuWait      time.Duration
	resident, swapped int64
}

type simAgent struct {
	*harness
	runs []*simRun
}

type simResult struct {
	total, mean, slowest time.Duration // to the last result, and from a run's start to its result
	// killed counts the jobs that were ended, and byKernel those of them that the machine took.
	killed, byKernel, freezes int
	victims                   []string
	pasts                     map[string]job.Past
}

type simulation struct {
	simMachine
	guard *world // or nil
	slots int

	now                        time.Duration
	thinking, waiting, running []*simRun
	runs                       int
	busy                       time.Duration
	pressure                   float64
	swappedIn                  int64
	result                     simResult
}

// total is the machine's memory, of which the system holds a fifth.
func (m simMachine) total() int64 { return m.memory * 4 / 3 }

// ram is what jobs can take before the kernel must act.
func (m simMachine) ram() int64 { return m.memory + memory.Reserve(m.total()) }

// guarded plays each agent's runs under default settings.
func (m simMachine) guarded(t testing.TB, plans [][]simRun, pasts map[string]job.Past) simResult {
	s := &simulation{simMachine: m, guard: newMachine(t, Machine{Total: m.total(), Available: m.ram(), FreeSwap: m.swap}, m.cores)}
	for key, past := range pasts {
		s.guard.pasts[key] = past
	}
	s.result.pasts = s.guard.pasts
	return s.play(t, plans)
}

// counted plays them in order of arrival, so many at a time.
func (m simMachine) counted(t testing.TB, plans [][]simRun, slots int) simResult {
	return (&simulation{simMachine: m, slots: slots}).play(t, plans)
}

// bestCount searches, in hindsight, for the count that is quickest and loses no job.
func (m simMachine) bestCount(t testing.TB, plans [][]simRun, cost func(simResult) time.Duration) simResult {
	best := m.counted(t, plans, 1)
	for slots := 2; slots <= min(len(plans), m.cores); slots += 1 + slots/8 {
		if got := m.counted(t, plans, slots); got.killed == 0 && cost(got) < cost(best) {
			best = got
		}
	}
	return best
}

func (s *simulation) play(t testing.TB, plans [][]simRun) simResult {
	for _, plan := range plans {
		agent := &simAgent{}
		if s.guard != nil {
			agent.harness = s.guard.harness()
		}
		for _, run := range plan {
			run.agent = agent
			agent.runs = append(agent.runs, &run)
		}
		s.runs += len(plan)
		s.next(agent)
	}
	for len(s.thinking)+len(s.waiting)+len(s.running) > 0 {
		if s.now > simForever {
			t.Fatalf("%d jobs still wait, and %d have not ended", len(s.waiting), len(s.running))
		}
		s.begin()
		s.now += s.step
		s.compute()
		s.sample()
	}
	s.result.total = s.now
	return s.result
}

func (s *simulation) next(agent *simAgent) {
	if len(agent.runs) > 0 {
		run := agent.runs[0]
		agent.runs = agent.runs[1:]
		run.arrived = s.now + run.think
		s.thinking = append(s.thinking, run)
	}
}

// begin has agents make their calls, and starts those that may.
func (s *simulation) begin() {
	s.thinking = slices.DeleteFunc(s.thinking, func(run *simRun) bool {
		if run.arrived > s.now {
			return false
		}
		if s.guard != nil {
			run.hook = run.agent.begin(protocol.Command{Digest: run.name, Resource: "build", Heavy: run.isCheck, Wait: simForever})
		}
		s.waiting = append(s.waiting, run)
		return true
	})
	s.waiting = slices.DeleteFunc(s.waiting, func(run *simRun) bool {
		switch {
		case s.guard == nil && len(s.running) == s.slots, s.guard != nil && s.guard.last(run.hook).Event == protocol.EventWaiting:
			return false
		case s.guard != nil:
			run.id = run.agent.startShell()
		}
		s.running = append(s.running, run)
		return true
	})
}

func (s *simulation) frozen(run *simRun) bool { return s.guard != nil && s.guard.frozen[run.id] }

func (r *simRun) size() int64 { return r.resident + r.swapped }

func (r *simRun) threads() float64 {
	if r.done < r.seconds/5 {
		return 1
	}
	return r.width
}

// compute moves every job on by one step.
func (s *simulation) compute() {
	var threads float64
	for _, run := range s.running {
		if !s.frozen(run) {
			threads += run.threads()
		}
	}
	coreShare := min(1, float64(s.cores)/threads)
	s.pressure = 0
	if s.guard != nil {
		s.guard.clock = s.guard.clock.Add(s.step)
	}
	for _, run := range slices.Clone(s.running) {
		if s.frozen(run) || !slices.Contains(s.running, run) {
			continue
		}
		speed := 1 / (1 + simThrashing*float64(run.swapped)/float64(max(run.size(), 1)))
		s.pressure = max(s.pressure, 100*(1-speed))
		s.swappedIn += int64((1 - speed) * s.step.Seconds() * float64(s.memory) / simSwapSeconds)
		done := run.done + coreShare*speed*s.step.Seconds()
		if done >= run.seconds {
			s.end(run)
			continue
		}
		wanted := time.Duration(run.threads() * speed * float64(s.step))
		got := time.Duration(coreShare * float64(wanted))
		run.cpu, run.cpuWait, s.busy = run.cpu+got, run.cpuWait+wanted-got, s.busy+got
		if s.resize(run, int64(float64(run.peak)*run.curve(done/run.seconds))) {
			run.done = done
		}
	}
	s.page()
}

// resize reports whether the job got the memory.
func (s *simulation) resize(run *simRun, size int64) bool {
	for range simBells {
		run.swapped = min(run.swapped, size)
		lease := size
		if s.guard != nil && !s.sampled {
			lease = max(s.guard.leases[run.id], run.resident)
		}
		run.resident = min(size-run.swapped, lease)
		s.fit()
		if run.size() == size {
			return true
		}
		s.sample()
		if s.frozen(run) || !slices.Contains(s.running, run) {
			break
		}
	}
	return false
}

func (s *simulation) free() (ram, swap int64) {
	ram, swap = s.ram(), s.swap
	for _, run := range s.running {
		ram, swap = ram-run.resident, swap-run.swapped
	}
	return ram, swap
}

// fit is what the kernel does when memory is full.
func (s *simulation) fit() {
	ram, swap := s.free()
	for ; ram+swap < 0; ram, swap = s.free() {
		largest := slices.MaxFunc(s.running, func(a, b *simRun) int { return int(a.size() - b.size()) })
		s.result.byKernel++
		s.kill(largest)
	}
	for _, frozen := range []bool{true, false} {
		var resident int64
		for _, run := range s.running {
			if s.frozen(run) == frozen {
				resident += run.resident
			}
		}
		share := float64(min(-ram, resident)) / float64(resident)
		for _, run := range s.running {
			if s.frozen(run) == frozen && share > 0 {
				out := int64(share * float64(run.resident))
				run.resident, run.swapped, ram = run.resident-out, run.swapped+out, ram+out
			}
		}
	}
}

// page moves what was asked for to swap, and brings running jobs back while there is room.
func (s *simulation) page() {
	budget := int64(s.step.Seconds() * float64(s.memory) / simSwapSeconds)
	for _, run := range s.running {
		var out int64
		if ram, swap := s.free(); !s.frozen(run) {
			out = -min(run.swapped, max(ram, 0), budget)
		} else if s.guard.pagedOut[run.id] {
			out = min(run.resident, max(swap, 0), budget)
		}
		run.resident, run.swapped, budget = run.resident-out, run.swapped+out, budget-max(out, -out)
	}
}

func (s *simulation) sample() {
	if s.guard == nil {
		return
	}
	event := Sampled{Machine: Machine{Total: s.total(), Pressure: s.pressure, SwappedIn: s.swappedIn, CPUBusy: s.busy}}
	event.Machine.Available, event.Machine.FreeSwap = s.free()
	for _, run := range s.running {
		event.Jobs = append(event.Jobs, Sample{ID: run.id, Usage: cgroup.Usage{Memory: run.resident, Swapped: run.swapped, CPU: run.cpu, CPUWait: run.cpuWait}})
	}
	s.guard.post(event)
	s.guard.tick()
	for _, run := range slices.Clone(s.running) {
		if s.guard.stopped[run.id] {
			s.kill(run)
		}
	}
}

func (s *simulation) kill(run *simRun) {
	s.result.killed++
	s.result.victims = append(s.result.victims, run.name)
	if s.guard != nil && !s.guard.stopped[run.id] {
		s.guard.post(LimitHit{Sample{ID: run.id, Usage: cgroup.Usage{Memory: run.resident, OOM: cgroup.MachineLimit}}})
	}
	s.end(run)
}

func (s *simulation) end(run *simRun) {
	s.running = slices.DeleteFunc(s.running, func(other *simRun) bool { return other == run })
	s.result.mean += (s.now - run.arrived) / time.Duration(s.runs)
	s.result.slowest = max(s.result.slowest, s.now-run.arrived)
	if s.guard != nil {
		s.result.freezes += s.guard.jobs[run.id].Pauses
		s.guard.end(run.id)
		run.agent.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: run.agent.call, Exit: new(0)})
		clear(s.guard.stored)
	}
	s.next(run.agent)
}
