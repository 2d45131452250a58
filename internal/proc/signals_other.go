//go:build !linux

package proc

// AskedToEnd is not known here. A frozen process ends with the SIGKILL that follows a harness's SIGTERM.
func (Process) AskedToEnd() bool { return false }
