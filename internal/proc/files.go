package proc

import "time"

// FileID tells one file from all others.
type FileID struct{ Device, Inode uint64 }

// OpenFile is a regular file that a process has open.
type OpenFile struct {
	ID        FileID
	Mount     Mount
	Allocated int64     // the bytes that it takes up
	Born      time.Time // zero if the file system does not tell
}

// Mount is a mounted local file system.
type Mount struct {
	Device   string // the same for every mount of one file system
	Point    string // as the process sees it
	InMemory bool
}

// FileSystem is a mount, and the path by which we reach it.
type FileSystem struct {
	Mount
	Path string
}

// Writes is what a process has written, with the children that it has reaped.
type Writes struct {
	Bytes, Calls int64 // to anything, pipes and sockets too
	Disk         int64 // to a disk, less what was deleted before it got there
}
