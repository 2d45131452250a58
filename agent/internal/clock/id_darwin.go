package clock

import "golang.org/x/sys/unix"

// On macOS, CLOCK_MONOTONIC goes on during sleep.
const monotonic = unix.CLOCK_UPTIME_RAW
