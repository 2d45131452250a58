package proc

// FileID tells one file from all others.
type FileID struct{ Device, Inode uint64 }

// OpenFile is a regular file that a process has open.
type OpenFile struct {
	ID        FileID
	Mount     Mount
	Allocated int64  // the bytes that it takes up
	Path      string // by which we can reach it
}

// Mount is a mounted local file system.
type Mount struct {
	Device   string // the same for every mount of one file system
	Point    string // as the process sees it
	InMemory bool
}
