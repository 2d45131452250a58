//go:build !linux

package inherited

// Favour does nothing outside Linux, where the daemon runs `ps` all the time and would favour that too.
func Favour() {}

// Withhold has nothing to take back there.
func Withhold(int) {}
