package proc

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// WaitMeter estimates how long a set of processes has waited for a CPU. The
// kernel tells that only of living threads, so their ratio of waiting to running
// is applied to the CPU time of the whole set. The zero value is ready.
type WaitMeter struct {
	threads     map[int]threadTimes
	readAt      time.Time
	cpu, waited time.Duration // at that reading
	ratio       float64
}

type threadTimes struct{ ran, waited int64 }

// Read takes the set's pids in order and its total CPU time, and returns its total wait.
func (m *WaitMeter) Read(pids []int, cpu time.Duration) time.Duration {
	const every, leastCPU = time.Second, 50 * time.Millisecond
	if time.Since(m.readAt) >= every && cpu-m.cpu >= leastCPU {
		m.readRatio(pids)
		m.readAt, m.cpu, m.waited = time.Now(), cpu, m.total(cpu)
	}
	return m.total(cpu)
}

func (m *WaitMeter) total(cpu time.Duration) time.Duration {
	return m.waited + time.Duration(m.ratio*float64(cpu-m.cpu))
}

// readRatio begins with the highest pids, which are most likely the workers.
func (m *WaitMeter) readRatio(pids []int) {
	const mostThreads = 128
	threads := make(map[int]threadTimes)
	var sum threadTimes
	for _, pid := range slices.Backward(pids) {
		ids := readThreads(pid)
		for _, id := range ids[:min(len(ids), mostThreads-len(threads))] {
			text, _ := readProc(pid, "task/"+strconv.Itoa(id)+"/schedstat")
			if fields := strings.Fields(text); len(fields) >= 2 {
				now, before := threadTimes{kernfile.Number(fields[0]), kernfile.Number(fields[1])}, m.threads[id]
				threads[id] = now
				sum.ran += max(now.ran-before.ran, 0)
				sum.waited += max(now.waited-before.waited, 0)
			}
		}
		if len(threads) == mostThreads {
			break
		}
	}
	m.threads = threads
	if sum.ran > 0 {
		m.ratio = float64(sum.waited) / float64(sum.ran)
	}
}
