package doctor

import "golang.org/x/sys/unix"

// peerOf returns the pid of the process that listens on a socket, or 0, and whether a signal has stopped it.
func peerOf(socket int) (pid int, stopped bool) {
	const stateStopped = 4 // SSTOP in sys/proc.h
	pid, err := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	if err != nil {
		return 0, false
	}
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return pid, err == nil && info.Proc.P_stat == stateStopped
}
