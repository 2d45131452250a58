//go:build !linux

package proc

// LockWaits is empty: only Linux lists locks.
func LockWaits([]Process) []LockWait { return nil }

// HoldsLock is false: only Linux lists locks.
func (Process) HoldsLock() bool { return false }

// HoldsIndexLock is false: only Linux lists open files cheaply.
func (Process) HoldsIndexLock() bool { return false }

// Sockets finds nothing: only Linux lists them cheaply.
type Sockets struct{}

// Listeners is empty.
func (*Sockets) Listeners([]Process) []Listener { return nil }

// Of is empty.
func (*Sockets) Of([]Process) (found []Listener, remotePorts []int) { return nil, nil }

// ListeningOn is empty.
func ListeningOn(int) []Process { return nil }
