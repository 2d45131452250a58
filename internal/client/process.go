package client

import "github.com/tollrun/tollrun/internal/proc"

func stoppedNow(pid int) *StoppedError {
	if pid == 0 {
		return nil
	}
	if frozen(pid) {
		return &StoppedError{PID: pid, Frozen: true}
	}
	if status, err := proc.FindStatus(pid); err == nil && status.Stopped {
		return &StoppedError{PID: pid}
	}
	return nil
}
