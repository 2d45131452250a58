package server

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

func peerOf(socket int) (_ proc.Process, uid int, _ error) {
	credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return proc.Process{}, 0, err
	}
	if credentials.Pid == 0 {
		return proc.Process{}, 0, errors.New("the client is outside the daemon's PID namespace")
	}
	process, err := proc.Find(int(credentials.Pid))
	if err != nil {
		return proc.Process{PID: int(credentials.Pid)}, int(credentials.Uid), err
	}
	// From Linux 6.5 the socket also says whether that pid is still the client's.
	pidfd, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err == nil {
		err = unix.PidfdSendSignal(pidfd, 0, nil, 0)
		unix.Close(pidfd)
	}
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) {
		return process, int(credentials.Uid), proc.ErrGone
	}
	return process, int(credentials.Uid), nil
}
