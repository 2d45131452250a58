package scheduler

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	firstSeed  = flag.Uint64("first-seed", 0, "the first of the simulation's seeds")
	stormSeeds = flag.Uint64("seeds", 20, "how many seeds the benchmarks play")
	curvesFile = flag.String("curves", "", "a file of memory curves for the benchmark: the last tab-separated field of each line has a size for each second")

	stormSizes = []int64{gib, 6 * gib, 12 * gib, 48 * gib, 192 * gib}
)

// A shape gives a command its curve and its length.
type shape func(random *rand.Rand, command *simCommand)

// through joins points, each a share of the time and a share of the peak.
func through(points ...[2]float64) func(float64) float64 {
	return func(done float64) float64 {
		from := [2]float64{}
		for _, to := range points {
			if done < to[0] {
				return from[1] + (to[1]-from[1])*(done-from[0])/(to[0]-from[0])
			}
			from = to
		}
		return from[1]
	}
}

func shapeOf(shortest, longest float64, points ...[2]float64) shape {
	return func(random *rand.Rand, c *simCommand) {
		c.seconds = shortest + (longest-shortest)*random.Float64()
		c.curve = through(points...)
	}
}

var (
	fast            = shapeOf(10, 30, [2]float64{0.1, 1})
	slow            = shapeOf(50, 70, [2]float64{0.67, 1})
	compileThenTest = shapeOf(30, 60, [2]float64{0.05, 0.3}, [2]float64{0.3, 0.3}, [2]float64{0.31, 0.02}, [2]float64{0.6, 1})
	flatThenSpike   = shapeOf(28, 60, [2]float64{0.05, 0.1}, [2]float64{0.7, 0.11}, [2]float64{0.75, 1}, [2]float64{0.85, 1}, [2]float64{0.87, 0.12})
	mixed           = []shape{fast, slow, compileThenTest, flatThenSpike}
)

func readCurves(t testing.TB, path string) (shapes []shape) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var sizes []float64
		for word := range strings.FieldsSeq(line[strings.LastIndexByte(line, '\t')+1:]) {
			size, err := strconv.ParseFloat(word, 64)
			if err != nil { // a heading or a comment
				sizes = nil
				break
			}
			sizes = append(sizes, max(size, 0))
		}
		var points [][2]float64
		for i, size := range sizes {
			points = append(points, [2]float64{float64(i+1) / float64(len(sizes)+1), size / max(slices.Max(sizes), 1)})
		}
		if seconds := float64(len(sizes) + 1); len(sizes) > 0 {
			shapes = append(shapes, shapeOf(seconds, seconds, points...))
		}
	}
	if len(shapes) == 0 {
		t.Fatalf("%s has no line that ends in sizes", path)
	}
	return shapes
}

// storm has one agent for each command, all begun within a second, or for an odd seed within ten. The peaks add up to
// load times the memory, and each is under half of it. Half are scripts that no rule knows.
func storm(seed uint64, m simMachine, load float64, shapes []shape) (plans [][]simRun) {
	random := rand.New(rand.NewPCG(seed, 0))
	for left := load; left > 0.02; {
		share := min(min(load, 1)*(0.15+0.34*random.Float64()), left)
		left -= share
		command := &simCommand{name: strconv.Itoa(len(plans)), peak: int64(share * float64(m.memory)), width: 1, isCheck: random.IntN(2) == 0}
		shapes[random.IntN(len(shapes))](random, command)
		plans = append(plans, []simRun{{simCommand: command, think: time.Duration(random.Uint64N(1000+seed%2*9000)) * time.Millisecond}})
	}
	return plans
}

// withRunaway adds a command that would take four times the memory and the swap.
func withRunaway(m simMachine, plans [][]simRun) [][]simRun {
	runaway := &simCommand{name: "runaway", peak: 4 * (m.memory + m.swap), seconds: 120, curve: through([2]float64{1, 1}), width: 1}
	return append(slices.Clone(plans), []simRun{{simCommand: runaway, think: 2 * time.Second}})
}

func stormMachine(size int64, swap bool) simMachine {
	m := simMachine{memory: size, cores: 32, step: 100 * time.Millisecond}
	if swap {
		m.swap = 3 * size
	}
	return m
}

func total(r simResult) time.Duration { return r.total }

// These hold for any seed, which -first-seed chooses. How long it all takes is the benchmark's to say.
func TestSimulatedStorms(t *testing.T) {
	for i, size := range stormSizes {
		for _, swap := range []bool{false, true} {
			seed, m := *firstSeed+uint64(i), stormMachine(size, swap)
			t.Run(fmt.Sprintf("%d GiB, swap %t", size/gib, swap), func(t *testing.T) {
				plans := storm(seed, m, 3, mixed)
				if first := m.guarded(t, plans, nil); first.byKernel > 0 || swap && first.killed > 0 {
					t.Errorf("three times the memory: lost %v, %d of them to the kernel", first.victims, first.byKernel)
				} else if second := m.guarded(t, plans, first.pasts); second.byKernel > 0 || second.killed > first.killed {
					t.Errorf("the second run lost %v", second.victims)
				}
				if small := m.guarded(t, storm(seed, m, 0.3, mixed), nil); small.freezes+small.killed > 0 {
					t.Errorf("under a third of the memory: %d freezes, lost %v", small.freezes, small.victims)
				}
				fitting := storm(seed, m, 0.85, mixed)
				if got := m.guarded(t, fitting, nil); got.killed > 0 {
					t.Errorf("all fits: lost %v", got.victims)
				}
				if got := m.guarded(t, withRunaway(m, fitting), nil); got.byKernel > 0 || !slices.Equal(got.victims, []string{"runaway"}) {
					t.Errorf("a runaway: lost %v, %d of them to the kernel", got.victims, got.byKernel)
				}
			})
		}
	}
}

// A tally is one row of the targets, over all seeds.
type tally struct {
	ratios                 []float64 // of the time, to the rival's
	lossy, worse, freezing int       // seeds with a kill, with more kills than no guard has, and with a freeze
}

func (t *tally) add(got, rival, unguarded simResult) {
	t.ratios = append(t.ratios, float64(got.total)/float64(rival.total))
	t.lossy += min(got.killed, 1)
	t.worse += min(max(got.killed-unguarded.killed, 0), 1)
	t.freezing += min(got.freezes, 1)
}

func medianAndWorst(values []float64) (median, worst float64) {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, values[len(values)-1]
}

// report fails the benchmark where a target is missed. Its bound on the time is on the median.
func (t *tally) report(b *testing.B, name string, bound float64, mayLose int, mayFreeze bool) {
	median, worst := medianAndWorst(t.ratios)
	say := b.Logf
	verdict := "met"
	if median > bound || t.lossy > mayLose || t.worse > 0 || t.freezing > 0 && !mayFreeze {
		say, verdict = b.Errorf, "MISSED"
	}
	say("%-34s time %.2f, worst %.2f (target %.2f); of %d seeds %d lose a job, %d more than with no guard, %d freeze one: %s",
		name, median, worst, bound, len(t.ratios), t.lossy, t.worse, t.freezing, verdict)
}

func benchmarkStorms(b *testing.B, m simMachine, shapes []shape) {
	var unseen, seen, small, fitting, fittingSeen, runaway tally
	for seed := *firstSeed; seed < *firstSeed+*stormSeeds; seed++ {
		plans := storm(seed, m, 3, shapes)
		best, unguarded, first := m.bestCount(b, plans, total), m.counted(b, plans, len(plans)), m.guarded(b, plans, nil)
		unseen.add(first, best, unguarded)
		seen.add(m.guarded(b, plans, first.pasts), best, unguarded)

		plans = storm(seed, m, 0.3, shapes)
		unguarded = m.counted(b, plans, len(plans))
		small.add(m.guarded(b, plans, nil), unguarded, unguarded)

		plans = storm(seed, m, 0.85, shapes)
		unguarded, first = m.counted(b, plans, len(plans)), m.guarded(b, plans, nil)
		fitting.add(first, unguarded, unguarded)
		fittingSeen.add(m.guarded(b, plans, first.pasts), unguarded, unguarded)

		got := m.guarded(b, withRunaway(m, plans), nil)
		got.killed += got.byKernel - 1 // the runaway is to be the only one, and tollrun's
		runaway.add(got, unguarded, got)
	}
	if m.swap > 0 {
		unseen.report(b, "3× the memory, never seen", 1.25, 0, true)
		fitting.report(b, "all fits, never seen", 1.05, 0, false)
	} else {
		unseen.report(b, "3× the memory, never seen", 1.25, int(*stormSeeds/20), true)
		fitting.report(b, "all fits, never seen", 1.5, 0, true)
	}
	seen.report(b, "3× the memory, seen once", 1.05, 0, true)
	fittingSeen.report(b, "all fits, seen once", 1.05, 0, false)
	small.report(b, "under a third of the memory", 1.05, 0, false)
	runaway.report(b, "a runaway beside what fits", math.Inf(1), 0, true)
}

// BenchmarkMemoryStorm prints the simulated figures of docs/performance.md. Past the memory the
// rival is the best fixed count, and otherwise no guard.
func BenchmarkMemoryStorm(b *testing.B) {
	shapes := mixed
	if *curvesFile != "" {
		shapes = readCurves(b, *curvesFile)
	}
	for _, size := range stormSizes {
		for _, swap := range []bool{false, true} {
			b.Run(fmt.Sprintf("%dGiB/swap=%t", size/gib, swap), func(b *testing.B) { benchmarkStorms(b, stormMachine(size, swap), shapes) })
		}
	}
	b.Run("12GiB/sampled", func(b *testing.B) {
		m := stormMachine(12*gib, false)
		m.sampled = true
		m.step = 20 * time.Millisecond
		benchmarkStorms(b, m, shapes)
	})
}

// day has each agent run a few of twenty checks, one after another, of which nothing is known at
// first. They take from 100 MiB to 4 GiB and from 3 s to 2 min, the small ones more often.
func day(seed uint64, m simMachine, agents int, think time.Duration) [][]simRun {
	random := rand.New(rand.NewPCG(seed, 0))
	widths := []float64{1, 1, 2, 4, float64(m.cores) / 2, float64(m.cores)}
	commands := make([]simCommand, 20)
	for i := range commands {
		commands[i] = simCommand{
			name: strconv.Itoa(i), peak: int64(100 * mib * math.Pow(40, random.Float64())), seconds: 3 * math.Pow(40, random.Float64()),
			curve: through([2]float64{1.0 / 3, 1}), width: widths[random.IntN(len(widths))], isCheck: true,
		}
	}
	plans := make([][]simRun, agents)
	for n := range 160 {
		command := commands[random.IntN(len(commands))]
		command.peak = command.peak * int64(96+random.IntN(9)) / 100
		plans[n%agents] = append(plans[n%agents], simRun{simCommand: &command, think: time.Duration(float64(think) * random.ExpFloat64())})
	}
	return plans
}

// BenchmarkWorkingDay compares the time to a result with that of the best fixed count.
func BenchmarkWorkingDay(b *testing.B) {
	for _, c := range []struct {
		cores, agents int
		memory        int64
		think         time.Duration
		mean          float64 // the target
	}{
		{4, 6, 6 * gib, 0, 0.8}, {16, 30, 12 * gib, 0, 0.8}, {16, 40, 48 * gib, 0, 0.8}, {64, 80, 48 * gib, 0, 0.8}, {64, 80, 192 * gib, 0, 0.8},
		{16, 20, 24 * gib, time.Minute, 1.05}, // with little load there is nothing to gain, and nothing may be lost
	} {
		b.Run(fmt.Sprintf("%dcores/%dagents/%dGiB", c.cores, c.agents, c.memory/gib), func(b *testing.B) {
			const slowestTarget = 2
			m := simMachine{memory: c.memory, cores: c.cores, step: 500 * time.Millisecond}
			var means, slowest []float64
			lossy := 0
			for seed := *firstSeed; seed < *firstSeed+*stormSeeds; seed++ {
				plans := day(seed, m, c.agents, c.think)
				got, best := m.guarded(b, plans, nil), m.bestCount(b, plans, func(r simResult) time.Duration { return r.mean })
				means = append(means, float64(got.mean)/float64(best.mean))
				slowest = append(slowest, float64(got.slowest)/float64(best.slowest))
				lossy += min(got.killed, 1)
			}
			mean, worstMean := medianAndWorst(means)
			slow, worstSlow := medianAndWorst(slowest)
			b.Logf("mean time to a result %.2f, worst %.2f (target %.2f); slowest result %.2f, worst %.2f (target %d); %d of %d seeds lose a job",
				mean, worstMean, c.mean, slow, worstSlow, slowestTarget, lossy, len(means))
			if mean > c.mean || slow > slowestTarget {
				b.Error("MISSED")
			}
		})
	}
}
