//go:build harness && linux

package harness

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/testutil"
)

// An isolation is a thread with a loopback interface and no other network, and
// with a /tmp of its own: sandboxes leave their placeholders there.
type isolation chan func()

// isolate shows the installed programs at programsAt, since they may lie beneath /tmp.
func isolate(t testing.TB, programsAt string) isolation {
	thread := make(isolation)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with us
		for work := range thread {
			work()
		}
	}()
	t.Cleanup(func() { close(thread) })
	testutil.Must(t, os.Mkdir(programsAt, 0o755))
	testutil.Must(t, thread.do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("unshare (needs root)", err)
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return os.NewSyscallError("mount", err)
		}
		return errors.Join(unix.Mount(*programs, programsAt, "", unix.MS_BIND, ""), unix.Mount("tmpfs", "/tmp", "tmpfs", 0, ""), raiseLoopback())
	}))
	return thread
}

func (thread isolation) do(work func() error) error {
	done := make(chan error)
	thread <- func() { done <- work() }
	return <-done
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
