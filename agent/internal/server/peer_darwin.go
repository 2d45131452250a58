package server

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

func peerOf(socket int) (proc.Process, int, error) {
	credentials, credentialsErr := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	pid, pidErr := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	if credentialsErr != nil {
		return proc.Process{}, 0, credentialsErr
	}
	if pidErr != nil { // the pid is told only while the client is connected
		return proc.Process{}, int(credentials.Uid), errors.Join(pidErr, proc.ErrGone)
	}
	process, err := proc.Find(pid)
	return process, int(credentials.Uid), err
}
