//go:build linux || darwin

package diskguard

import "golang.org/x/sys/unix"

func readSpace(path string) (space, error) {
	var s unix.Statfs_t
	if err := unix.Statfs(path, &s); err != nil {
		return space{}, err
	}
	block := uint64(s.Bsize)
	return space{size: int64(s.Blocks * block), free: int64(s.Bavail * block), inodes: int64(s.Files), freeInodes: int64(s.Ffree)}, nil
}
