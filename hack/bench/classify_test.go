//go:build linux

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/repo"
	"github.com/tollrun/tollrun/internal/testutil"
)

var typical = []string{
	"ls -la",
	ordinary,
	heavy,
	scan,
	"git diff --stat HEAD~1",
	`sed -n '1,80p' src/index.ts`,
	`rg -n "func \(s \*Server\)" --type go | head`,
	"CI=1 timeout 300 go test ./... 2>&1 | tail -n 30",
	`bash -lc 'pnpm --filter web build'`,
	"git add -A && git commit -m \"$(cat <<'END'\nFix the parser\n\nIt dropped the last line.\nEND\n)\"",
}

type classifying struct {
	*testing.B
	dir string
}

// cost is what one Classify takes in time and allocates, as the mean of n.
func (c classifying) cost(text string, n int) (time.Duration, float64) {
	policy := classifier.Policy{Resource: "build", Toolchains: classifier.Toolchains(), Protect: true}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	for range n {
		request := classifier.Request{Command: text, Dir: c.dir, Bin: "/usr/local/bin/tollrun"}
		if decision := classifier.Classify(policy, repo.New(repo.Options{}), request); decision.Diagnostic != "" {
			c.Fatalf("%.80s: %s", text, decision.Diagnostic)
		}
	}
	took := time.Since(start)
	runtime.ReadMemStats(&after)
	return took / time.Duration(n), float64(after.TotalAlloc-before.TotalAlloc) / float64(n)
}

func (c classifying) trial(text string, n int) trial {
	return func() time.Duration {
		took, _ := c.cost(text, n)
		return took
	}
}

func (c classifying) parsing(text string, n int) trial {
	return func() time.Duration {
		start := time.Now()
		for range n {
			_, err := syntax.NewParser().Parse(strings.NewReader(text), "")
			if err != nil {
				c.Fatal(err)
			}
		}
		return time.Since(start) / time.Duration(n)
	}
}

func BenchmarkClassify(b *testing.B) {
	e := testutil.New(b)
	guardedClone(e)
	c := classifying{b, e.Dir}
	var trials []trial
	for _, text := range typical {
		trials = append(trials, c.trial(text, 20), c.parsing(text, 20))
	}
	var ours, parser []time.Duration
	for pair := range slices.Chunk(medians(*rounds/3, trials...), 2) {
		ours, parser = append(ours, pair[0]), append(parser, pair[1])
	}
	unit := bound.Median(parser)
	heading("The classifier")
	beside("Parsing alone, the median of ten typical commands", unit, unit)
	check(b, bound.Classify, bound.Median(ours), unit)
	check(b, bound.ClassifySlowest, slices.Max(ours), unit)

	for _, shape := range []struct {
		row              bound.Row
		head, unit, tail string
	}{
		{bound.TenTimesTheCommands, "", ordinary + "\n(" + heavy + ")\n", ""},
		{bound.TenTimesTheArguments, "go vet", " ./internal/package", ""},
		{bound.TenTimesTheHeredoc, "cat >notes <<END\n", "a line of prose about $HOME\n", "END"},
	} {
		text := func(n int) string { return shape.head + strings.Repeat(shape.unit, n) + shape.tail }
		m := medians(*rounds/10, c.trial(text(100), 50), c.trial(text(1000), 5))
		_, small := c.cost(text(100), 10)
		_, large := c.cost(text(1000), 10)
		slower, larger := bound.Ratio(m[1], m[0]), large/small
		shape.row.Check(b, max(slower, larger), fmt.Sprintf("%.1f× the time, %.1f× the memory", slower, larger))
	}
}
