//go:build darwin || freebsd

package inherited

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func nice() int {
	value, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil {
		return 0
	}
	return value
}

// resetScheduling needs no new start here: the nice value is the whole process's.
func resetScheduling() (changed bool) {
	if nice() > 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 0) // takes privilege
	}
	return false
}

func lowPriorities() []string {
	if value := nice(); value > 0 {
		return []string{fmt.Sprintf("the nice value %d", value)}
	}
	return nil
}
