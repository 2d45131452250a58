// Package bound holds the bounds of the benchmarks, and prints their results as Markdown tables.
package bound

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Unit is the format of a value.
type Unit string

// The units.
const (
	Times   Unit = "%.3g×"
	Percent Unit = "%.2g%%"
	MiB     Unit = "%.0f MiB"
	Seconds Unit = "%.2g s"
	Count   Unit = "%.0f"
)

// A Row is one thing that is measured, and the most that it may be.
type Row struct {
	Name string
	Most float64
	Unit Unit
}

// Check prints the row, and fails the benchmark unless value is within the bound.
func (r Row) Check(b testing.TB, value float64, detail string) {
	b.Helper()
	limit := "≤ " + fmt.Sprintf(string(r.Unit), r.Most)
	if within := value <= r.Most; !within { // NaN is not
		limit += ", EXCEEDED"
		b.Fail()
	}
	Print(r.Name, detail, fmt.Sprintf(string(r.Unit), value), limit)
}

// Heading begins a table.
func Heading(cells ...string) {
	fmt.Println()
	Print(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

// Print adds a line to the table.
func Print(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// Time writes a duration to three digits.
func Time(d time.Duration) string {
	switch {
	case d >= 999500*time.Microsecond:
		return fmt.Sprintf("%.3g s", d.Seconds())
	case d >= 999500*time.Nanosecond:
		return fmt.Sprintf("%.3g ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%.3g µs", d.Seconds()*1e6)
}

// Ratio is d as a multiple of unit.
func Ratio(d, unit time.Duration) float64 { return float64(d) / float64(unit) }

// Median is the upper one for an even number of samples.
func Median[Sample ~int | ~int64](samples []Sample) Sample {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
