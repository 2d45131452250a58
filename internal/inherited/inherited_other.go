//go:build !linux && !darwin && !freebsd

package inherited

// Undo does nothing on a system where the daemon cannot serve.
func Undo() {}

// Find finds nothing there.
func Find() Remains { return Remains{} }
