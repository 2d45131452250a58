package queue

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	simSeeds    = 40
	simCommands = 20
	simJobs     = 160
	// waitTarget is how many times the rival's longest wait a job should wait at most.
	waitTarget = 2.5
)

var firstSeed = flag.Uint64("first-seed", 0, "the first of the simulation's seeds; the test's bounds are those of the default")

// A simCommand takes so many seconds alone. It runs on one core for the first
// fifth of that and on width cores after, and grows to its size over the first third.
type simCommand struct {
	name           string
	size           int64
	seconds, width float64
	history        History
}

type simJob struct {
	id      string
	agent   int
	command *simCommand
	size    int64
	think   int // seconds from its agent's last result to its arrival
	// These are set as it runs.
	queued, started int
	done, cpu       float64
}

func (j *simJob) anon() int64 { return int64(float64(j.size) * min(1, 3*j.done/j.command.seconds)) }

func (j *simJob) demand() float64 {
	if j.done < j.command.seconds/5 {
		return 1
	}
	return j.command.width
}

// A simulation is a machine on which each agent runs a few checks, one after
// another. Nothing is known about any command at the start. Cores are shared
// among the threads that want them, and switching between them is free, which
// favours a fixed count of slots.
type simulation struct {
	cores, agents int
	pool          int64
	// think is the mean number of seconds between an agent's result and its next check.
	think float64
}

func (s simulation) plan(seed uint64) [][]simJob {
	random := rand.New(rand.NewPCG(seed, 0))
	commands := make([]simCommand, simCommands)
	for i := range commands {
		widths := []float64{1, 1, 2, 4, float64(s.cores) / 2, float64(s.cores)}
		commands[i] = simCommand{ // from 100 MiB to 4 GiB and from 3 s to 2 min, small ones more often
			size: int64(100 * mib * math.Pow(40, random.Float64())), seconds: 3 * math.Pow(40, random.Float64()),
			width: widths[random.IntN(len(widths))], name: strconv.Itoa(i),
		}
	}
	plans := make([][]simJob, s.agents)
	for n := range simJobs {
		c, agent := &commands[random.IntN(len(commands))], n%s.agents
		j := simJob{id: strconv.Itoa(n), agent: agent, command: c, size: c.size * int64(96+random.IntN(9)) / 100}
		j.think = int(s.think * random.ExpFloat64())
		plans[agent] = append(plans[agent], j)
	}
	return plans
}

// A simPolicy decides which of the jobs that have come start.
type simPolicy interface {
	add(j *simJob, second int)
	finish(j *simJob, second int)
	admit(running []*simJob, used int64, second int) []*simJob
}

// fixedSlots starts jobs in order of arrival, and knows nothing of memory.
type fixedSlots struct {
	slots   int
	waiting []*simJob
}

func (f *fixedSlots) add(j *simJob, _ int) { f.waiting = append(f.waiting, j) }
func (f *fixedSlots) finish(*simJob, int)  {}
func (f *fixedSlots) admit(running []*simJob, _ int64, _ int) (started []*simJob) {
	n := min(f.slots-len(running), len(f.waiting))
	started, f.waiting = f.waiting[:n], f.waiting[n:]
	return started
}

// defaultPolicy drives a Queue with no config, as the daemon does.
type defaultPolicy struct {
	*Queue
	live map[string]*simJob
}

func simTime(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

func simDuration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (p defaultPolicy) add(j *simJob, second int) {
	h := j.command.history
	p.live[j.id] = j
	p.Add(Ticket{ID: j.id, Resource: "build", Owner: strconv.Itoa(j.agent), Since: simTime(second),
		Command: j.command.name, Size: h.Size, Duration: h.Duration, Cores: h.Cores})
}

func (p defaultPolicy) finish(j *simJob, second int) {
	p.Remove(j.id)
	delete(p.live, j.id)
	c := j.command
	c.history = c.history.After(Run{Peak: j.size, Duration: simDuration(float64(second - j.started)), CPU: simDuration(j.cpu)})
	for _, other := range p.live {
		if other.command == c {
			p.Relearn(other.id, c.history)
		}
	}
}

func (p defaultPolicy) admit(running []*simJob, used int64, second int) (started []*simJob) {
	now := simTime(second)
	for _, j := range running {
		p.Observe(j.id, j.anon(), now)
		p.ObserveCPU(j.id, simDuration(j.cpu), now)
	}
	for _, id := range p.Admit(now, Machine{Available: p.limits.Pool + p.limits.Pool/4 - used}) {
		started = append(started, p.live[id])
	}
	return started
}

type simResult struct {
	mean                            float64 // seconds from a job's arrival to its result
	longestWait, longest, overflows int
}

func (s simulation) run(seed uint64, policy simPolicy) (result simResult) {
	plans := s.plan(seed)
	var thinking, running []*simJob
	next := func(agent, second int) {
		if len(plans[agent]) > 0 {
			j := &plans[agent][0]
			j.queued, plans[agent], thinking = second+j.think, plans[agent][1:], append(thinking, j)
		}
	}
	for agent := range plans {
		next(agent, 0)
	}
	for second, finished := 0, 0; finished < simJobs; second++ {
		var demand float64
		for _, j := range running {
			demand += j.demand()
		}
		speed := min(1, float64(s.cores)/demand)
		var used int64
		running = slices.DeleteFunc(running, func(j *simJob) bool {
			j.cpu, j.done = j.cpu+speed*j.demand(), j.done+speed
			if j.done < j.command.seconds {
				used += j.anon()
				return false
			}
			policy.finish(j, second)
			result.mean += float64(second-j.queued) / simJobs
			result.longest = max(result.longest, second-j.queued)
			finished++
			next(j.agent, second)
			return true
		})
		if used > s.pool {
			result.overflows++
		}
		thinking = slices.DeleteFunc(thinking, func(j *simJob) bool {
			if j.queued == second {
				policy.add(j, second)
			}
			return j.queued == second
		})
		for _, j := range policy.admit(running, used, second) {
			j.started, running = second, append(running, j)
			result.longestWait = max(result.longestWait, second-j.queued)
		}
	}
	return result
}

// bestFixed searches, in hindsight, for the count up to the cores that has the
// least mean and never overflows the pool.
func (s simulation) bestFixed(seed uint64) simResult {
	best := s.run(seed, &fixedSlots{slots: 1})
	for n := 2; n <= s.cores; n += 1 + n/8 {
		got := s.run(seed, &fixedSlots{slots: n})
		if got.overflows > 0 {
			break
		}
		if got.mean < best.mean {
			best = got
		}
	}
	return best
}

func medianAndWorst(values []float64) (median, worst float64) {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, values[len(values)-1]
}

// TestSimulation compares the default policy with the best fixed count, seed by
// seed. With -v it prints the figures in docs/performance.md.
func TestSimulation(t *testing.T) {
	for _, c := range []struct {
		simulation
		// These bound the median ratio of the mean time to a result, and the worst ratio of the longest wait.
		mean, wait float64
	}{
		// Where the bound is above waitTarget, the rival knows in hindsight that more jobs fit than their
		// sizes add up to, or has a slot for nearly everyone. Its jobs hardly wait, and run slowly instead.
		{simulation{cores: 4, agents: 6, pool: 6 * gib}, 0.8, 3.5},
		{simulation{cores: 16, agents: 30, pool: 12 * gib}, 0.8, waitTarget},
		{simulation{cores: 16, agents: 40, pool: 48 * gib}, 0.8, waitTarget},
		{simulation{cores: 64, agents: 80, pool: 48 * gib}, 0.8, 8.5},
		{simulation{cores: 64, agents: 80, pool: 192 * gib}, 0.8, 10},
		// With little load there is nothing to gain, and nothing may be lost. The rival's wait is often zero.
		{simulation{cores: 16, agents: 20, pool: 24 * gib, think: 60}, 1.05, math.Inf(1)},
	} {
		t.Run(fmt.Sprintf("%d cores, %d agents, %d GiB", c.cores, c.agents, c.pool/gib), func(t *testing.T) {
			var means, waits, results []float64
			overflowed, late := 0, 0
			for seed := *firstSeed; seed < *firstSeed+simSeeds; seed++ {
				got := c.run(seed, defaultPolicy{New(Limits{Pool: c.pool, Cores: c.cores}), map[string]*simJob{}})
				best := c.bestFixed(seed)
				means = append(means, got.mean/best.mean)
				waits = append(waits, float64(got.longestWait)/float64(max(best.longestWait, 1)))
				results = append(results, float64(got.longest)/float64(best.longest))
				overflowed += min(got.overflows, 1)
				if waits[len(waits)-1] > waitTarget {
					late++
				}
			}
			mean, worstMean := medianAndWorst(means)
			wait, worstWait := medianAndWorst(waits)
			result, worstResult := medianAndWorst(results)
			t.Logf("median and worst: mean time to a result %.2f, %.2f; longest wait %.1f, %.1f (above %.1f in %d seeds); slowest result %.1f, %.1f; %d of %d seeds overflow",
				mean, worstMean, wait, worstWait, waitTarget, late, result, worstResult, overflowed, simSeeds)
			if mean > c.mean {
				t.Errorf("the mean time to a result is %.2f times the best fixed count's, want at most %.2f", mean, c.mean)
			}
			if worstWait > c.wait {
				t.Errorf("a wait took %.1f times the best fixed count's longest, want at most %.1f", worstWait, c.wait)
			}
			if worstResult > 2.5 {
				t.Errorf("a result took %.1f times as long as the best fixed count's slowest", worstResult)
			}
			// A first run can outgrow its guess.
			if overflowed > simSeeds/20 {
				t.Errorf("the pool overflowed in %d seeds", overflowed)
			}
		})
	}
}
