package proc

import (
	"strconv"
	"syscall"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// AskedToEnd reports whether SIGTERM, SIGINT, SIGHUP or SIGQUIT waits for the process, as it does for one that is frozen.
func (p Process) AskedToEnd() bool {
	const ending = 1<<(syscall.SIGTERM-1) | 1<<(syscall.SIGINT-1) | 1<<(syscall.SIGHUP-1) | 1<<(syscall.SIGQUIT-1)
	status, _ := readProc(p.PID, "status")
	pending, _ := strconv.ParseUint(kernfile.Field(status, "ShdPnd:"), 16, 64)
	return pending&ending != 0 && p.Alive()
}
