package inherited

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The daemon is needed most when CPU and memory are short, and takes little of either.
const (
	favouredNice  = -5
	favouredScore = -500
)

// Favour puts this process ahead of ordinary ones, for the CPU, for memory and in the eyes of the OOM killer.
// It does nothing without privilege, and leaves a value that is not the default: someone chose it.
func Favour() {
	if niceOf(0) == 0 {
		renice(os.Getpid(), favouredNice, func(nice int) bool { return nice == 0 })
	}
	if oomScore("self") == 0 {
		setOOMScore("self", favouredScore)
	}
	keepCodeResident()
}

// keepCodeResident locks each page of this program once it has been used. The kernel
// evicts code first, and a daemon that must read its own back cannot act in time.
// The heap is left alone: Go could not return locked pages.
func keepCodeResident() {
	const onFault = 1 // MLOCK_ONFAULT
	program, _ := os.Readlink("/proc/self/exe")
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var from, to uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil && strings.HasSuffix(line, " "+program+"\n") {
			_, _, _ = unix.Syscall(unix.SYS_MLOCK2, from, to-from, onFault) // as far as RLIMIT_MEMLOCK allows
		}
	}
}

// Withhold takes those favours from a child that was just started.
func Withhold(pid int) {
	renice(pid, 0, func(nice int) bool { return nice < 0 })
	if child := strconv.Itoa(pid); oomScore(child) < 0 {
		setOOMScore(child, 0)
	}
}

// renice goes round until no thread is left to change, since each has its own value and hands it to new ones.
func renice(pid, nice int, needed func(nice int) bool) {
	for changed := true; changed; {
		changed = false
		threads, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
		for _, thread := range threads {
			id, err := strconv.Atoi(thread.Name())
			// A sandbox's kernel may accept the call and change nothing.
			if err == nil && needed(niceOf(id)) && unix.Setpriority(unix.PRIO_PROCESS, id, nice) == nil && niceOf(id) == nice {
				changed = true
			}
		}
	}
}
