package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// localTypes are the file systems that answer a stat without a network or a
// helper process, and that can fill up.
var localTypes = []string{
	"bcachefs", "btrfs", "devtmpfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "jfs", "nilfs2", "ntfs3",
	"overlay", "reiserfs", "rootfs", "tmpfs", "vfat", "xfs", "zfs",
}

// mountsLast is how long a mount table is believed: a mount's id can be used again.
const mountsLast = 5 * time.Second

// Mounts remembers the mounts of the processes that it was used for. The zero
// value is ready. It is not safe for concurrent use.
type Mounts struct {
	since time.Time
	byID  map[string]mountLine // ids are unique across namespaces
}

type mountLine struct {
	Mount
	id              string
	local, writable bool
	windows         bool // a drive that WSL has mounted
}

func (m *Mounts) find(pid int, id string) (mount Mount, local bool) {
	if time.Since(m.since) > mountsLast {
		m.since, m.byID = time.Now(), make(map[string]mountLine)
	}
	if _, known := m.byID[id]; !known {
		lines := readMounts(pid)
		if len(lines) > 0 {
			m.byID[id] = mountLine{} // unless it is listed, it is one of the kernel's own
		}
		for _, line := range lines {
			m.byID[line.id] = line
		}
	}
	return m.byID[id].Mount, m.byID[id].local
}

func readMounts(pid int) []mountLine {
	table, _ := readProc(pid, "mountinfo")
	return parseMounts(table)
}

func parseMounts(table string) (lines []mountLine) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(table) {
		// id, parent, device, root, point, options, ..., "-", type, ...
		fields := strings.Fields(line)
		dash := slices.Index(fields, "-")
		if dash < 6 || dash+1 == len(fields) {
			continue
		}
		kind := fields[dash+1]
		lines = append(lines, mountLine{
			Mount: Mount{Device: fields[2], Point: unescape.Replace(fields[4]), InMemory: strings.HasSuffix(kind, "tmpfs")},
			id:    fields[0], local: slices.Contains(localTypes, kind), writable: strings.HasPrefix(fields[5], "rw"),
			windows: kind == "9p" && strings.Contains(line, "aname=drvfs") || kind == "virtiofs" && strings.Contains(line, " virtiofs drvfs"),
		})
	}
	return lines
}

// MountNamespace names the process's mount namespace. It is "" if we may not look.
func (p Process) MountNamespace() string {
	name, _ := os.Readlink(procPath(p.PID, "ns/mnt"))
	return name
}

// FileSystems lists the local file systems that the process has mounted
// writable, each once. No path leads through a file system that could block.
func (p Process) FileSystems() (found []FileSystem) {
	for _, mount := range reachable(readMounts(p.PID)) {
		found = append(found, FileSystem{Mount: mount, Path: procPath(p.PID, "root") + mount.Point})
	}
	return found
}

func reachable(lines []mountLine) []Mount {
	visible := make(map[string]mountLine) // a later mount hides an earlier one
	for _, line := range lines {
		visible[line.Point] = line
	}
	var found []Mount
	devices := make(map[string]bool)
	for _, line := range lines {
		safe := line.local && line.writable && visible[line.Point] == line
		for above := filepath.Dir(line.Point); safe && len(above) > 1; above = filepath.Dir(above) {
			outer, mounted := visible[above]
			safe = !mounted || outer.local
		}
		if safe && !devices[line.Device] {
			devices[line.Device] = true
			found = append(found, line.Mount)
		}
	}
	return found
}
