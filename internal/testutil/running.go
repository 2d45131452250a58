package testutil

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
)

// Running reports whether a process exists and is no zombie.
func Running(pid int) bool {
	var state []byte
	if _, err := os.Stat("/proc/self/stat"); err == nil {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		state = stat[bytes.LastIndexByte(stat, ')')+1:]
	} else {
		state, _ = exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	}
	state = bytes.TrimSpace(state)
	return len(state) > 0 && state[0] != 'Z'
}
