//go:build linux

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/classifier"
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
		request := classifier.Request{Command: text, Dir: c.dir, Bin: "/usr/local/bin/tollrun", Rewrite: true}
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

func BenchmarkClassify(b *testing.B) {
	e := testutil.New(b)
	guardedClone(e)
	c := classifying{b, e.Dir}
	var trials []trial
	for _, text := range typical {
		trials = append(trials, c.trial(text, 20))
	}
	m := slices.Sorted(slices.Values(medians(*rounds/3, trials...)))
	median := m[len(m)/2]
	target(b, "classify, median of ten typical commands", fmt.Sprintf("%.1f µs", median.Seconds()*1e6), "≤ 50 µs", median <= 50*time.Microsecond)
	row("classify, slowest of them", fmt.Sprintf("%.1f µs", m[len(m)-1].Seconds()*1e6), "")

	for _, shape := range []struct{ name, head, unit, tail string }{
		{"commands", "", ordinary + "\n(" + heavy + ")\n", ""},
		{"arguments", "go vet", " ./internal/package", ""},
		{"heredoc", "cat >notes <<END\n", "a line of prose about $HOME\n", "END"},
	} {
		text := func(n int) string { return shape.head + strings.Repeat(shape.unit, n) + shape.tail }
		m := medians(*rounds/10, c.trial(text(100), 50), c.trial(text(1000), 5))
		_, small := c.cost(text(100), 10)
		_, large := c.cost(text(1000), 10)
		slower, larger := ratio(m[1], m[0]), large/small
		target(b, "classify, ten times the "+shape.name, fmt.Sprintf("%.1f× time %.1f× memory", slower, larger), "≤ 12×", max(slower, larger) <= 12)
	}
}
