//go:build unix

package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/version"
)

// startDaemon starts the tollrund beside this program and waits until it listens or fails.
// It returns errStarting at once while another client is doing the same.
// If the daemon that listens has the pid outdated, that one is ended first, and leaves its jobs to the new one.
func startDaemon(layout home.Layout, deadline time.Time, outdated int) error {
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
	if pid, listens := listener(layout); listens && (outdated == 0 || pid != outdated) {
		return nil
	} else if listens {
		// The lock keeps that daemon's own clients from starting its release again.
		if err := makeWay(program, layout, pid, deadline); err != nil {
			return err
		}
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
	failure, late := io.ReadAll(report)
	if len(failure) > 0 {
		return fmt.Errorf("the daemon did not start: %s", strings.TrimSpace(string(failure)))
	}
	// One that was killed as it started is worth another try. A file that was cut short is not.
	if _, listens := listener(layout); late == nil && !listens && len(versionOf(program)) == 0 {
		return fmt.Errorf("%s is damaged; install it again", program)
	}
	return nil
}

// versionOf returns the words in which a tollrund names its release. There are none if it cannot run.
func versionOf(program string) []string {
	said, _ := exec.Command(program, "--version").Output()
	return strings.Fields(string(said))
}

func listener(layout home.Layout) (pid int, listens bool) {
	conn, err := DialSocket(layout.Socket)
	if err != nil {
		return 0, false
	}
	defer conn.Close()
	return PID(conn), true
}

// makeWay ends a daemon, unless program would be no better: every command would then end another.
func makeWay(program string, layout home.Layout, pid int, deadline time.Time) error {
	if !slices.Contains(versionOf(program), version.Release) {
		return fmt.Errorf("install the tollrund of this release as %s", program)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("end it with `kill %d`: %w", pid, err)
	}
	for ; time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if now, _ := listener(layout); now != pid {
			return nil
		}
	}
	return fmt.Errorf("it does not exit; after `kill -KILL %d` the next one takes its jobs over", pid)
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
	kept := []string{"HOME", "PATH", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "CONTAINER_HOST", "TOLLRUN_PORTABLE", "TOLLRUN_NO_SIGNAL_GUARD", "GORACE"}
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
