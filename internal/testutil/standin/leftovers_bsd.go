//go:build unix && !linux

package standin

import (
	"os/exec"
	"strconv"
	"strings"
)

func pids() (all []int) {
	listed, _ := exec.Command("ps", "-axo", "pid=").Output()
	for field := range strings.FieldsSeq(string(listed)) {
		if pid, err := strconv.Atoi(field); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

func environment(pid int) []byte {
	text, _ := exec.Command("ps", "eww", "-p", strconv.Itoa(pid)).Output()
	return text
}
