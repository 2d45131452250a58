package cgroup

import (
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/proc"
)

// EarlyoomActed is for a job that died of a SIGTERM or SIGKILL from an unknown
// sender. It reports whether earlyoom runs, and a reading of the last ten
// seconds was near its threshold. earlyoom leaves no other trace that a user may read.
func (r *MachineReader) EarlyoomActed() bool {
	m, err := readMachine()
	if err != nil {
		return false
	}
	r.mu.Lock()
	lowest := r.noteLow(m.Available)
	r.mu.Unlock()
	if lowest > m.Total/2 {
		return false
	}
	rows, _ := new(proc.Table).Refresh() // as many as could be read
	for _, row := range rows {
		// The lowest point may have fallen between two readings.
		if row.Name == "earlyoom" && lowest < earlyoomThreshold(row.Argv(), m.Total)+m.Total/10 {
			return true
		}
	}
	return false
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
