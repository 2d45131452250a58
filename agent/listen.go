//go:build unix

package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/home"
)

const (
	systemGroup = "tollrun"
	maxLogSize  = 1 << 20
)

var errRunning = errors.New("a daemon is already running")

// claimHome finds the daemon's directory, opens its log and takes its lock.
func (s *server) claimHome() (lock *os.File, err error) {
	if s.home, err = home.User(); s.mode.shared() {
		s.home, err = home.System()
	}
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.home.State, 0o700); err != nil {
		return nil, err
	}
	if s.mode == OnDemand {
		closeInherited()
	}
	if lock, err = os.OpenFile(s.home.AgentLock(), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err := s.awaitLock(lock); err != nil {
		lock.Close()
		return nil, err
	}
	var output io.Writer = os.Stderr
	if s.mode == OnDemand {
		output = openLog(s.home)
	}
	s.log = slog.New(slog.NewJSONHandler(output, nil))
	return lock, nil
}

// awaitLock outwaits a daemon that has stopped listening but not yet exited.
func (s *server) awaitLock(lock *os.File) error {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if conn, err := client.DialSocket(s.home.Socket); err == nil {
			conn.Close()
			return fmt.Errorf("%w at %s", errRunning, s.home.Socket)
		}
		if time.Since(start) > client.Patience {
			return fmt.Errorf("another daemon holds %s but does not listen", s.home.AgentLock())
		}
	}
}

// closeInherited lets go of the starting shell's descriptors: whoever reads a
// pipe among them would wait for the daemon to exit. Go opens its own close-on-exec.
func closeInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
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

func (s *server) listen() error {
	if err := os.MkdirAll(filepath.Dir(s.home.Socket), 0o755); err != nil {
		return err
	}
	if err := os.Remove(s.home.Socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	name, release, err := home.SocketName(s.home.Socket)
	if err != nil {
		return err
	}
	defer release()
	// Nobody else may connect before grantSocket has run.
	umask := syscall.Umask(0o077)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
	syscall.Umask(umask)
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	socket, err := os.Stat(s.home.Socket)
	if err = errors.Join(err, s.grantSocket()); err != nil {
		listener.Close()
		return err
	}
	ours := func() bool {
		now, err := os.Stat(s.home.Socket)
		return err == nil && os.SameFile(socket, now)
	}
	s.unlisten = sync.OnceFunc(func() {
		if ours() {
			os.Remove(s.home.Socket)
		}
		listener.Close()
	})
	go s.accept(listener)
	go s.leaveIfUnreachable(ours)
	return nil
}

func (s *server) grantSocket() error {
	switch s.mode {
	case Sidecar: // whoever mounts the directory is let in
		return os.Chmod(s.home.Socket, 0o666)
	case System:
		group, err := user.LookupGroup(systemGroup)
		if err != nil {
			s.log.Warn("only root can use this daemon; run `groupadd --system tollrun` and restart it", "error", err)
			return nil
		}
		gid, err := strconv.Atoi(group.Gid)
		return errors.Join(err, os.Chown(s.home.Socket, -1, gid), os.Chmod(s.home.Socket, 0o660))
	}
	return nil
}

// leaveIfUnreachable ends a daemon whose socket was deleted, which would otherwise block its successor.
func (s *server) leaveIfUnreachable(reachable func() bool) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	defer watcher.Close()
	for _, path := range []string{s.home.Socket, s.home.AgentLock()} {
		_ = watcher.Add(path) // not every system can watch a socket
	}
	for reachable() {
		select {
		case <-s.ctx.Done():
			return
		case <-watcher.Events:
		case err := <-watcher.Errors:
			s.warn("watch the socket", err)
		}
	}
	s.mu.Lock()
	stopping := s.stopping
	s.stranded = !stopping
	s.mu.Unlock()
	if stopping {
		return
	}
	s.checkIdle()
	// If the store goes too, no successor could take the jobs over, so they are seen to their end.
	time.Sleep(time.Second)
	if _, err := os.Stat(s.home.Store()); err == nil {
		s.exit()
	}
}
