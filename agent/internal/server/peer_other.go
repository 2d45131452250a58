//go:build unix && !linux && !darwin && !freebsd

package server

import (
	"errors"

	"github.com/tollrun/tollrun/internal/proc"
)

func peerOf(int) (proc.Process, int, error) {
	return proc.Process{}, 0, errors.New("this system's sockets are not known to name their peer")
}
