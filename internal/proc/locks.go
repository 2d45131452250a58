package proc

// LockWait is a process that waits for a file lock, and one that holds it.
type LockWait struct {
	// Waiter is zero for an open file description lock, whose waiter the kernel does not name.
	Waiter Process
	Holder Process
}

// Listener is a socket that accepts connections.
type Listener struct {
	Process Process
	Port    int    // of a TCP socket
	Path    string // of a unix socket; an abstract one begins with "@"
	// Connected is true while it has a client. For TCP, that is one outside the processes that were asked about.
	Connected bool
	// Recent is true for about a minute after a TCP connection to it was closed.
	Recent bool
}
