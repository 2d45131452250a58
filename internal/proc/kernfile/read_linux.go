package kernfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// Read is os.ReadFile without the stat and the poller, which would double the cost.
func Read(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var chunk [4096]byte
	var more []byte
	for filled := 0; ; {
		switch n, err := unix.Read(fd, chunk[filled:]); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return "", &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return string(more) + string(chunk[:filled]), nil
		case filled+n == len(chunk):
			more, filled = append(more, chunk[:]...), 0
		default:
			filled += n
		}
	}
}

// Write sets a file that exists, with one write.
func Write(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	for {
		if _, err = unix.Write(fd, []byte(value)); err == nil {
			return nil
		} else if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "write " + strconv.Quote(value) + " to", Path: path, Err: err}
		}
	}
}

// EachNumbered visits the entries of a directory that are named by a number:
// processes, threads or descriptors.
func EachNumbered(path string, visit func(number int, inode uint64)) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var chunk [8192]byte
	for {
		n, err := unix.Getdents(fd, chunk[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return &fs.PathError{Op: "list", Path: path, Err: err}
		} else if n == 0 {
			return nil
		}
		// struct linux_dirent64: inode, offset, length, type, name.
		const lengthAt, nameAt = 16, 19
		for rest := chunk[:n]; len(rest) > nameAt; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			number, end := 0, nameAt
			for ; '0' <= rest[end] && rest[end] <= '9'; end++ {
				number = number*10 + int(rest[end]-'0')
			}
			if end > nameAt && rest[end] == 0 {
				visit(number, binary.NativeEndian.Uint64(rest))
			}
		}
	}
}
