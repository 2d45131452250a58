//go:build unix

package agent

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/tollrun/tollrun/internal/inherited"
)

// watchdogScript waits on a pipe from the daemon. A line dismisses it. The end of the
// pipe means that the daemon was killed, and it becomes the next one, unless the state
// is gone. The sleep keeps a daemon that crashes as it starts from spinning.
const watchdogScript = `read -r _ || { sleep 0.5; [ -d "$1" ] && exec "$0" --on-demand; }`

// A watchdog brings a killed daemon back, so that no deadline and no paused job waits
// for a client. A system daemon and a sidecar have their service manager for that.
type watchdog struct {
	daemon *daemon
	start  sync.Once
	shell  *exec.Cmd
	pipe   io.WriteCloser
}

// arm starts the watchdog, once there is something to come back for.
func (w *watchdog) arm() {
	w.start.Do(func() {
		program, err := os.Executable()
		// Another program that calls Run has no flag to start it by.
		if err != nil || w.daemon.mode.shared() || filepath.Base(program) != "tollrund" {
			return
		}
		shell := exec.Command("/bin/sh", "-c", watchdogScript, program, w.daemon.home.State)
		shell.Dir, shell.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
		if w.pipe, err = shell.StdinPipe(); err == nil {
			err = shell.Start()
		}
		w.daemon.warn("start the watchdog", err)
		if err == nil {
			w.shell = shell
			inherited.Withhold(shell.Process.Pid)
		}
	})
}

func (w *watchdog) dismiss() {
	w.start.Do(func() {})
	if w.shell != nil {
		_, _ = io.WriteString(w.pipe, "\n") // if it has died, there is nobody to dismiss
		_ = w.shell.Wait()
	}
}
