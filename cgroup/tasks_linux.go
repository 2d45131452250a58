package cgroup

import (
	"cmp"
	"strings"
	"sync"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

var machineTaskLimit = sync.OnceValue(func() int64 {
	limit := int64(mostTasks)
	for _, file := range []string{"threads-max", "pid_max"} {
		text, _ := kernfile.Read("/proc/sys/kernel/" + file)
		limit = tighter(limit, kernfile.Number(text))
	}
	return limit
})

// tighter returns the lower of two limits, where 0 or less is none.
func tighter(a, b int64) int64 {
	if a <= 0 || 0 < b && b < a {
		return max(b, 0)
	}
	return a
}

func taskLimit(caller Process) int64 {
	limit := machineTaskLimit()
	if nproc, ok := readNProc(caller); ok {
		limit = tighter(limit, int64(min(nproc.Cur, mostTasks)))
	}
	if mounts, err := ownMounts(); err == nil {
		at, _ := mounts.find(caller)
		for d := range cmp.Or(at.Pids, at.Unified).upwards() {
			// A job's own limit is no guide to that of the job beside it.
			if !strings.HasPrefix(d.name(), jobPrefix) {
				limit = tighter(limit, d.number("pids.max"))
			}
		}
	}
	return limit
}

// limitForks chooses an RLIMIT_NPROC for a job that has no pids controller, to
// hold a fork bomb until the next sample.
//
// The kernel compares that limit with all tasks of the user, so a tight one
// would fail this job's forks when a browser opens. It is set to what the user
// has now, and at least half of what is left.
func (s *settings) limitForks(main Process) {
	if s.MaxProcesses == 0 || s.NProc != 0 {
		return
	}
	nproc, ok := readNProc(main)
	if !ok {
		return
	}
	uid, ok := proc.Process(main).Owner()
	if !ok || uid == 0 {
		return // the kernel exempts root
	}
	all, users, ok := proc.CountTasks(uid)
	left := min(machineTaskLimit()-int64(all), int64(min(nproc.Cur, mostTasks))-int64(users))
	const leastLeft = 32
	if !ok || left < leastLeft {
		return
	}
	allowed := min(max(int64(s.MaxProcesses)*3/2, left/2), left*7/8)
	s.NProc, s.NProcBefore = uint64(int64(users)+allowed), nproc.Cur
	// A sample must be able to see the limit reached.
	s.MaxProcesses = min(s.MaxProcesses, int(allowed*4/5))
}
