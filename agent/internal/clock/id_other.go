//go:build unix && !darwin

package clock

import "golang.org/x/sys/unix"

const monotonic = unix.CLOCK_MONOTONIC
