package client

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// systemRestarts reports whether the system daemon seems to be between two runs, given why it could
// not be dialled. A daemon of the user's own would then know none of its jobs, and open a second queue.
func (c Client) systemRestarts(failure error) bool {
	switch {
	case errors.Is(failure, fs.ErrNotExist):
		// It removes its socket as it exits, and the directory remembers when.
		dir, err := os.Stat(filepath.Dir(c.Home.SystemSocket))
		return err == nil && time.Since(dir.ModTime()).Abs() < Patience
	case errors.Is(failure, syscall.ECONNREFUSED):
		// It crashed, and nothing says when. If the user's own runs, someone has waited in vain before.
		own, err := dialUnix(c.Home.Socket)
		if err == nil {
			own.Close()
		}
		return err != nil
	}
	return false
}
