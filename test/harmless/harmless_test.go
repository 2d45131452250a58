//go:build linux

package harmless

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

var (
	nodeModules = flag.String("node-modules", "", "the directory with vite, vitest and typescript; with it every workflow runs")
	rounds      = flag.Int("rounds", 1, "how often each workflow runs alone, with tollrun and without")
)

const (
	without = standin.NoHook
	with    = standin.SessionLine
)

func TestWorkflowsGoAsWithoutTollrun(t *testing.T) {
	var timings []timing
	for _, w := range workflows {
		if !w.quick && *nodeModules == "" {
			continue
		}
		t.Run(w.name, func(t *testing.T) {
			m := newMachine(t, w)
			m.runTogether(w, without, 1) // it fills the caches
			times := timing{name: w.name}
			for range *rounds {
				plain, guarded := m.compare(w, 1)
				times.plain, times.added = append(times.plain, plain), append(times.added, guarded-plain)
			}
			// Three first runs are the harder case, so they get a daemon that has learned nothing.
			times.plainThree, times.guardedThree = newMachine(t, w).compare(w, 3)
			timings = append(timings, times)
		})
	}
	if *nodeModules != "" {
		report(timings)
	}
}

// compare runs that many copies at once, first without tollrun and then with it. It returns the slowest of each.
func (m machine) compare(w workflow, copies int) (plainTime, guardedTime time.Duration) {
	plain, guarded := m.runTogether(w, without, copies), m.runTogether(w, with, copies)
	for i := range copies {
		if !strings.Contains(plain[i].output(), w.prints) || !slices.Equal(plain[i].Alive, w.leaves) {
			m.T.Fatalf("without tollrun it should print %q and leave %q, but it left %q after:\n%s", w.prints, w.leaves, plain[i].Alive, plain[i].output())
		}
		want := plain[i].outcome
		want.AliveLater = survivors(want.AliveLater, w)
		if diff := cmp.Diff(want, guarded[i].outcome, cmpopts.EquateEmpty()); diff != "" {
			m.T.Errorf("%d at a time (-without tollrun +with):\n%s", copies, diff)
		}
		// Among several, a check may hear that it waited.
		if copies == 1 && guarded[i].said != "" {
			m.T.Errorf("alone, the model was told: %s", guarded[i].said)
		}
		plainTime, guardedTime = max(plainTime, plain[i].took), max(guardedTime, guarded[i].took)
	}
	return plainTime, guardedTime
}

// runTogether runs each copy in a session and a directory of its own.
func (m machine) runTogether(w workflow, hookLine string, copies int) []*run {
	runs := make([]*run, copies)
	for i := range runs {
		runs[i] = m.prepare(w, hookLine)
		defer runs[i].remove()
	}
	var working sync.WaitGroup
	for _, r := range runs {
		working.Go(func() { r.work(w) })
	}
	working.Wait()
	for _, r := range runs {
		r.Alive = r.settle(w.leaves)
		r.Files = r.files(w.scratch)
		r.harness.Exit()
	}
	later := w.leaves
	if hookLine == with {
		// clean does now what the daemon would do once the orphans' grace is over.
		if result := m.Run("clean"); result.Code != 0 {
			m.T.Errorf("%+v", result)
		}
		later = survivors(later, w)
	}
	for _, r := range runs {
		r.AliveLater = r.settle(later)
	}
	return runs
}

func survivors(names []string, w workflow) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(w.orphans, name) })
}

// A timing is how long a workflow's calls took, with their hooks.
type timing struct {
	name                     string
	plain, added             []time.Duration // alone, for each round
	plainThree, guardedThree time.Duration
}

// report judges the added time and fails nothing, since a busy machine can miss any bound.
func report(timings []timing) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKFLOW\tALONE\tADDED\tTARGET\t\tTHREE AT ONCE\tWITH TOLLRUN")
	met := 0
	for _, t := range timings {
		plain, added := median(t.plain), median(t.added)
		target, verdict := max(plain/20, 50*time.Millisecond), "missed"
		if added <= target {
			verdict = "met"
			met++
		}
		fmt.Fprintf(table, "%s\t%d ms\t%+d ms\t%d ms\t%s\t%d ms\t%d ms\n", t.name,
			plain.Milliseconds(), added.Milliseconds(), target.Milliseconds(), verdict, t.plainThree.Milliseconds(), t.guardedThree.Milliseconds())
	}
	table.Flush()
	fmt.Printf("%d of %d add at most 5%% or 50 ms when alone, as the median of %d rounds.\n", met, len(timings), *rounds)
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func needPrograms(t *testing.T, w workflow) {
	for name := range strings.FieldsSeq(w.needs) {
		switch {
		case testutil.FindProgram(name) != "":
		case *nodeModules != "":
			t.Fatalf("%s is not installed", name)
		default:
			testutil.Skip(t, "needs "+name)
		}
	}
}
