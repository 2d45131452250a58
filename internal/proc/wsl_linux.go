package proc

import (
	"os"
	"slices"
	"strings"
)

// OnWSL2 reports whether this is the kernel of WSL 2. Its root file system is a file that grows on
// a Windows drive, and reports free space that the drive may not have.
func OnWSL2() bool {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return strings.Contains(string(release), "microsoft-standard")
}

// WindowsDrives lists where WSL has mounted the drives of Windows. Nothing in Linux says which holds the root
// file system, so each has that one's Device. Unlike a local file system, a drive can block.
func WindowsDrives() []FileSystem { return windowsDrives(readMounts(os.Getpid())) }

func windowsDrives(lines []mountLine) (drives []FileSystem) {
	root := slices.IndexFunc(lines, func(line mountLine) bool { return line.Point == "/" })
	for _, line := range lines {
		if line.windows && root >= 0 {
			drives = append(drives, FileSystem{Mount: Mount{Device: lines[root].Device, Point: line.Point}, Path: line.Point})
		}
	}
	return drives
}
