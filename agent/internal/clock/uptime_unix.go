//go:build unix

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(monotonic, &now) // Go's own timers run on this clock
	return time.Duration(now.Nano())
}
