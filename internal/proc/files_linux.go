package proc

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// WritableFiles lists the regular files on local file systems that the process
// has open for writing. It touches no other, so a dead server cannot block it.
func (p Process) WritableFiles(mounts *Mounts) []OpenFile {
	var files []OpenFile
	// There are none if the process is gone or not ours.
	_ = kernfile.EachNumbered(procPath(p.PID, "fd"), func(fd int, _ uint64) {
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
		const wanted = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_BLOCKS | unix.STATX_BTIME
		var stat unix.Statx_t
		if !local || unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, wanted, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return
		}
		// The descriptor may have been closed and used again between these reads.
		if inode := kernfile.Field(info, "ino:"); inode != "" && mount.InMemory && inode != strconv.FormatUint(stat.Ino, 10) {
			return
		}
		file := OpenFile{ID: FileID{Device: unix.Mkdev(stat.Dev_major, stat.Dev_minor), Inode: stat.Ino}, Mount: mount, Allocated: int64(stat.Blocks) * 512}
		if stat.Mask&unix.STATX_BTIME != 0 {
			file.Born = time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
		}
		files = append(files, file)
	})
	return files
}

// Writes is zero if the process is gone or not ours.
func (p Process) Writes() Writes {
	text, _ := readProc(p.PID, "io")
	count := func(key string) int64 { return kernfile.Number(kernfile.Field(text, key)) }
	return Writes{Bytes: count("wchar:"), Calls: count("syscw:"), Disk: count("write_bytes:") - count("cancelled_write_bytes:")}
}
