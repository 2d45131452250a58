//go:build unix

package cgroup

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	sigStop     = syscall.SIGSTOP
	sigContinue = syscall.SIGCONT
)

// stopGroup stops a process group in one step, which no fork can outrun. If it
// fails, the members are still stopped one by one.
func stopGroup(group int) {
	if own, _ := unix.Getpgid(0); group > 1 && group != own {
		_ = unix.Kill(-group, unix.SIGSTOP)
	}
}

// startWithTimedInput starts a program in a session of its own, with a socket
// for its input on which a read fails after that long.
func startWithTimedInput(cmd *exec.Cmd, timeout time.Duration) (*os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	err = errors.Join(unix.SetNonblock(fds[0], true),
		unix.SetsockoptTimeval(fds[1], unix.SOL_SOCKET, unix.SO_RCVTIMEO, new(unix.NsecToTimeval(timeout.Nanoseconds()))))
	ours, theirs := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	defer theirs.Close()
	if err == nil {
		cmd.Stdin, cmd.SysProcAttr = theirs, &syscall.SysProcAttr{Setsid: true}
		err = cmd.Start()
	}
	if err != nil {
		ours.Close()
		return nil, err
	}
	return ours, nil
}
