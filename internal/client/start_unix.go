//go:build unix

package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/home"
)

// startDaemon starts the tollrund beside this program and waits until it listens or fails.
// It returns errStarting at once while another client is doing the same.
func startDaemon(layout home.Layout, deadline time.Time) error {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return err
	}
	program := filepath.Join(filepath.Dir(self), "tollrund")
	if _, err := os.Stat(program); err != nil {
		return fmt.Errorf("the daemon is not installed beside %s: %w", self, err)
	}
	if err := os.MkdirAll(layout.State, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(layout.StartLock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errStarting
	}
	if conn, err := DialSocket(layout.Socket); err == nil {
		return conn.Close()
	}

	// The daemon closes its stdout once it listens, after writing there why it cannot.
	report, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	err = launch(program, layout, stdout)
	stdout.Close()
	if err != nil {
		return err
	}
	_ = report.SetReadDeadline(deadline) // the caller reports lateness
	if failure, _ := io.ReadAll(report); len(failure) > 0 {
		return fmt.Errorf("the daemon did not start: %s", strings.TrimSpace(string(failure)))
	}
	return nil
}

// launch forks twice: a harness that kills a command's descendants must not reach the daemon.
func launch(program string, layout home.Layout, stdout *os.File) error {
	shell, err := os.StartProcess("/bin/sh", []string{"sh", "-c", `"$0" --on-demand 2>&1 &`, program}, &os.ProcAttr{
		Dir:   "/",
		Env:   daemonEnvironment(layout),
		Files: []*os.File{nil, stdout, nil},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return err
	}
	_, err = shell.Wait()
	return err
}

// daemonEnvironment keeps a caller's secrets and job variables out of a process that outlives it.
func daemonEnvironment(layout home.Layout) []string {
	kept := []string{"HOME", "PATH", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "TOLLRUN_PORTABLE", "GORACE"}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(kept, name)
	})
	if layout.Private() {
		env = append(env, home.Variable+"="+layout.State)
	}
	return env
}

// AwaitExit waits until the daemon with this state directory has cleaned up, which is when it lets go of its lock.
// The wait is bounded, since a successor may take the lock at once.
func AwaitExit(state string) {
	layout := home.Layout{State: state}
	lock, err := os.Open(layout.AgentLock())
	if err != nil {
		return
	}
	defer lock.Close()
	for start := time.Now(); time.Since(start) < Patience/2; time.Sleep(2 * time.Millisecond) {
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
			return
		}
	}
}

// Continue has a daemon that a signal has stopped go on.
func Continue(pid int) error { return syscall.Kill(pid, syscall.SIGCONT) }
