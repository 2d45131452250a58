package server

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

func peerOf(socket int) (proc.Process, int, error) {
	credentials, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return proc.Process{}, 0, err
	}
	// From FreeBSD 13 the pid is in the last, pointer-sized field, which x/sys leaves unnamed.
	pid := *(*int32)(unsafe.Add(unsafe.Pointer(credentials), unsafe.Sizeof(*credentials)-unsafe.Sizeof(uintptr(0))))
	process, err := proc.Find(int(pid))
	return process, int(credentials.Uid), err
}
