//go:build unix && !linux

package mailbox

import (
	"os"

	"golang.org/x/sys/unix"
)

// openDir has one view of the disk to take: only Linux has containers that share a daemon.
func openDir(_ int, path string) (*os.File, error) {
	return os.OpenFile(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

func watchName(dir *os.File) string { return dir.Name() }
