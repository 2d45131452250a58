//go:build !linux

package proc

// Inotify is zero: only Linux has it.
func (Process) Inotify() (instances, watches int) { return 0, 0 }

// InotifyShortage is empty: only Linux has inotify.
func InotifyShortage() string { return "" }
