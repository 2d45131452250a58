//go:build !linux

package proc

// OnWSL2 is false.
func OnWSL2() bool { return false }

// WindowsDrives is empty: only WSL mounts them.
func WindowsDrives() []FileSystem { return nil }
