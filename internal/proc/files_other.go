//go:build !linux

package proc

// Mounts is needed only on Linux.
type Mounts struct{}

// WritableFiles is empty: only Linux lists them cheaply.
func (Process) WritableFiles(*Mounts) []OpenFile { return nil }

// MountNamespace is the same for all: only Linux has several.
func (Process) MountNamespace() string { return "the only one" }

// FileSystems lists the writable local file systems. It is empty on a BSD.
func (Process) FileSystems() []FileSystem { return readFileSystems() }

// Writes tells only what reached a disk, and that only on macOS.
func (p Process) Writes() Writes { return Writes{Disk: readDiskWrites(p.PID)} }
