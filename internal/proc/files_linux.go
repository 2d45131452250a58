package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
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
	byID  map[string]Mount // ids are unique across namespaces; the zero Mount is not local
}

func (m *Mounts) find(pid int, id string) (mount Mount, local bool) {
	if time.Since(m.since) > mountsLast {
		m.since, m.byID = time.Now(), make(map[string]Mount)
	}
	mount, known := m.byID[id]
	if !known {
		m.byID[id] = Mount{}
		eachMount(pid, func(id string, mount Mount, _ bool) { m.byID[id] = mount })
		mount = m.byID[id]
	}
	return mount, mount != Mount{}
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// eachMount visits what a process has mounted, with the zero Mount for one that is not local.
func eachMount(pid int, visit func(id string, mount Mount, writable bool)) {
	table, _ := readProc(pid, "mountinfo")
	for line := range strings.Lines(table) {
		// id, parent, device, root, point, options, ..., "-", type, ...
		fields := strings.Fields(line)
		dash := slices.Index(fields, "-")
		if dash < 6 || dash+1 == len(fields) {
			continue
		}
		var mount Mount
		if kind := fields[dash+1]; slices.Contains(localTypes, kind) {
			mount = Mount{Device: fields[2], Point: unescapeMount.Replace(fields[4]), InMemory: strings.HasSuffix(kind, "tmpfs")}
		}
		visit(fields[0], mount, strings.HasPrefix(fields[5], "rw"))
	}
}

// WritableFiles lists the regular files on local file systems that the process
// has open for writing. It touches no other, so a dead server cannot block it.
func (p Process) WritableFiles(mounts *Mounts) []OpenFile {
	var files []OpenFile
	_ = kernfile.EachNumbered(procPath(p.PID, "fd"), func(fd int, _ uint64) { // none if it is gone or not ours
		path := procPath(p.PID, "fd/"+strconv.Itoa(fd))
		target, _ := os.Readlink(path)
		if !strings.HasPrefix(target, "/") || target == "/dev/null" || strings.HasPrefix(target, "/dev/pts/") {
			return
		}
		info, _ := readProc(p.PID, "fdinfo/"+strconv.Itoa(fd))
		if flags, _ := strconv.ParseUint(kernfile.Field(info, "flags:"), 8, 32); flags&unix.O_ACCMODE == unix.O_RDONLY {
			return
		}
		mount, local := mounts.find(p.PID, kernfile.Field(info, "mnt_id:"))
		if !local && strings.HasPrefix(target, "/memfd:") {
			mount, local = Mount{InMemory: true}, true
		}
		var stat unix.Stat_t
		if local && unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			id := FileID{Device: uint64(stat.Dev), Inode: stat.Ino} //nolint:unconvert // narrower on some architectures
			files = append(files, OpenFile{ID: id, Mount: mount, Allocated: stat.Blocks * 512, Path: path})
		}
	})
	return files
}
