//go:build unix

package agent

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/home"
)

const maxLogSize = 1 << 20

var errRunning = errors.New("a daemon is already running")

// claimHome finds the daemon's directory, opens its log and takes its lock.
func (d *daemon) claimHome() (lock *os.File, err error) {
	if d.home, err = home.User(); d.mode.shared() {
		d.home, err = home.System()
	}
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.home.State, 0o700); err != nil {
		return nil, err
	}
	if d.mode == OnDemand {
		closeInherited()
	}
	if lock, err = os.OpenFile(d.home.AgentLock(), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err := d.awaitLock(lock); err != nil {
		lock.Close()
		return nil, err
	}
	var output io.Writer = os.Stderr
	if d.mode == OnDemand {
		output = openLog(d.home)
	}
	d.log = slog.New(slog.NewJSONHandler(output, nil))
	return lock, nil
}

// awaitLock outwaits a daemon that has stopped listening but not yet exited.
func (d *daemon) awaitLock(lock *os.File) error {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if conn, err := client.DialSocket(d.home.Socket); err == nil {
			conn.Close()
			return fmt.Errorf("%w at %s", errRunning, d.home.Socket)
		}
		if time.Since(start) > client.Patience {
			return fmt.Errorf("another daemon holds %s but does not listen", d.home.AgentLock())
		}
	}
}

// closeInherited lets go of the starting shell's descriptors: whoever reads a
// pipe among them would wait for the daemon to exit. Go opens its own close-on-exec.
func closeInherited() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	names, _ := dir.Readdirnames(0) // on macOS, ReadDir stops at a kqueue
	dir.Close()
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				unix.Close(fd)
			}
		}
	}
}

// openLog returns nil, on which writes fail, if the disk is full: that must not stop the daemon.
func openLog(layout home.Layout) *os.File {
	if info, err := os.Stat(layout.AgentLog()); err == nil && info.Size() > maxLogSize {
		_ = os.Rename(layout.AgentLog(), layout.AgentLog()+".1")
	}
	file, _ := os.OpenFile(layout.AgentLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return file
}

// releaseStarter closes the pipe on which the starting client waits. A crash is then written to the log.
func releaseStarter(layout home.Layout) {
	output := openLog(layout)
	if output == nil {
		output, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	defer output.Close()
	_ = unix.Dup2(int(output.Fd()), 1)
	_ = unix.Dup2(int(output.Fd()), 2)
}
