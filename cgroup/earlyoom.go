package cgroup

import (
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

// earlyoom is what is known of that daemon.
type earlyoom struct {
	threshold int64 // of available memory, or 0 if it does not run
	lookedAt  time.Time
}

// near looks for its process only on a machine that is short of memory.
func (e *earlyoom) near(available, total int64) bool {
	if available > total/3 {
		return false
	}
	if time.Since(e.lookedAt) > time.Minute {
		e.threshold, e.lookedAt = 0, time.Now()
		rows, _ := new(proc.Table).Refresh() // as many as could be read
		for _, row := range rows {
			if row.Name == "earlyoom" {
				e.threshold = earlyoomThreshold(row.Argv(), total)
			}
		}
	}
	// The lowest point may have fallen between two readings.
	return e.threshold > 0 && available < e.threshold+total/10
}

// earlyoomThreshold reads -m PERCENT[,PERCENT] and -M KIB[,KIB], of which the lower holds.
func earlyoomThreshold(argv []string, total int64) int64 {
	threshold := int64(-1)
	for i, word := range argv {
		unit, known := map[string]float64{"-m": float64(total) / 100, "-M": 1024}[word[:min(len(word), 2)]]
		if !known {
			continue
		}
		value := word[2:]
		if value == "" && i+1 < len(argv) {
			value = argv[i+1]
		}
		value, _, _ = strings.Cut(value, ",")
		if n, err := strconv.ParseFloat(value, 64); err == nil && (threshold < 0 || int64(n*unit) < threshold) {
			threshold = int64(n * unit)
		}
	}
	if threshold < 0 {
		return total / 10
	}
	return threshold
}
