package inherited

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// What pid 1 has is the machine's or the container's own setting, and so the ordinary one.
const initPID = 1

// resetScheduling reports whether it changed what belongs to the calling thread alone.
func resetScheduling() (changed bool) {
	// Without privilege the kernel refuses a score below the one that the login was given.
	for score := max(oomScore("1"), 0); score < oomScore("self"); score += 100 {
		setOOMScore("self", score)
	}
	policy, nice, cpus, disk := resetPolicy(), resetNice(), resetAffinity(), resetDiskPriority()
	return policy || nice || cpus || disk
}

func lowPriorities() (settings []string) {
	if nice := niceOf(0); nice > ordinaryNice() {
		settings = append(settings, fmt.Sprintf("the nice value %d", nice))
	}
	if policy() == unix.SCHED_IDLE {
		settings = append(settings, "the idle scheduling policy")
	}
	const ofALogin = 200 // systemd gives a user's services up to this
	if score := oomScore("self"); score > max(oomScore("1"), ofALogin) {
		settings = append(settings, fmt.Sprintf("the oom_score_adj %d", score))
	}
	return settings
}

func oomScore(process string) int {
	text, _ := os.ReadFile("/proc/" + process + "/oom_score_adj")
	score, _ := strconv.Atoi(strings.TrimSpace(string(text))) // 0 if it is hidden
	return score
}

func setOOMScore(process string, score int) {
	_ = os.WriteFile("/proc/"+process+"/oom_score_adj", []byte(strconv.Itoa(score)), 0) // to lower it takes privilege
}

func niceOf(pid int) int {
	inverted, err := unix.Getpriority(unix.PRIO_PROCESS, pid)
	if err != nil {
		return 0
	}
	return 20 - inverted
}

func ordinaryNice() int { return max(niceOf(initPID), 0) }

func resetNice() bool {
	before := niceOf(0)
	if before > ordinaryNice() {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, ordinaryNice()) // takes privilege, or RLIMIT_NICE
	}
	return niceOf(0) != before
}

func policy() uint32 {
	attributes, err := unix.SchedGetAttr(0, 0)
	if err != nil {
		return unix.SCHED_NORMAL
	}
	return attributes.Policy
}

func resetPolicy() bool {
	before := policy()
	if before == unix.SCHED_IDLE || before == unix.SCHED_BATCH {
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: int32(niceOf(0))}, 0) // leaving idle takes privilege
	}
	return policy() != before
}

// resetAffinity adds pid 1's CPUs, which leave out the isolated ones. The kernel keeps it within our cpuset.
func resetAffinity() bool {
	var before, wanted, after unix.CPUSet
	if unix.SchedGetaffinity(0, &before) != nil || unix.SchedGetaffinity(initPID, &wanted) != nil {
		return false
	}
	for i := range wanted {
		wanted[i] |= before[i]
	}
	return wanted != before && unix.SchedSetaffinity(0, &wanted) == nil && unix.SchedGetaffinity(0, &after) == nil && after != before
}

func resetDiskPriority() bool {
	const (
		thread     = 1         // IOPRIO_WHO_PROCESS
		byNice     = 0         // no class of its own
		bestEffort = 2<<13 | 4 // the default class and level; a greater value is a lower priority
	)
	get := func() uintptr {
		priority, _, errno := unix.Syscall(unix.SYS_IOPRIO_GET, thread, 0, 0)
		if errno != 0 {
			return byNice
		}
		return priority
	}
	before := get()
	if before > bestEffort {
		_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, thread, 0, byNice)
	}
	return get() != before
}
