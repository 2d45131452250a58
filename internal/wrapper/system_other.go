//go:build unix && !linux

package wrapper

import (
	"os"
	"syscall"
)

func selfPath() (string, error) { return os.Executable() }

// peakRSS is left to the daemon's samples: these systems disagree on the unit.
func peakRSS(*syscall.Rusage) int64 { return 0 }

func adoptOrphans(int) {}
