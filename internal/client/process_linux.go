package client

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

func visiblePeer(socket int) int {
	peer, err := syscall.GetsockoptUcred(socket, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil || peer.Pid == 0 {
		return 0
	}
	pid := int(peer.Pid)
	if _, err := os.Stat("/proc/" + strconv.Itoa(pid) + "/stat"); err != nil { // as under hidepid
		return 0
	}
	return pid
}

// frozen asks the freezers of both cgroup versions, where they are usually mounted.
func frozen(pid int) bool {
	has := func(text string, path ...string) bool {
		content, _ := os.ReadFile("/sys/fs/cgroup/" + filepath.Join(path...))
		return strings.Contains(string(content), text)
	}
	lines, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	for line := range strings.Lines(string(lines)) {
		_, line, _ = strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		switch controllers, path, _ := strings.Cut(line, ":"); {
		case controllers == "" && (has("frozen 1", path, "cgroup.events") || has("frozen 1", "unified", path, "cgroup.events")),
			controllers == "freezer" && has("FROZEN", "freezer", path, "freezer.state"):
			return true
		}
	}
	return false
}
