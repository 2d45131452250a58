//go:build unix

package wrapper

import (
	"syscall"
	"testing"
)

func TestWaitStatusesOfEverySystem(t *testing.T) {
	const linux, bsd syscall.Signal = 18, 19 // SIGCONT
	for _, c := range []struct {
		name    string
		status  uint32
		sigcont syscall.Signal
		want    change
	}{
		{"exit 0", 0, linux, childExited},
		{"exit 19", 19 << 8, bsd, childExited},
		{"exit 255", 255 << 8, linux, childExited},
		{"SIGKILL", 9, bsd, childKilled},
		{"SIGSEGV with a core", 0x80 | 11, linux, childKilled},
		{"SIGSTOP on Linux", 19<<8 | 0x7f, linux, childStopped},
		{"SIGSTOP on a BSD", 17<<8 | 0x7f, bsd, childStopped},
		{"SIGTSTP on a BSD", 18<<8 | 0x7f, bsd, childStopped},
		{"continued on Linux", 0xffff, linux, childContinued},
		{"continued on FreeBSD", 19, bsd, childContinued},
		{"continued on macOS", 19<<8 | 0x7f, bsd, childContinued},
	} {
		if got := changeOf(c.status, c.sigcont); got != c.want {
			t.Errorf("%s is change %d, want %d", c.name, got, c.want)
		}
	}
}
