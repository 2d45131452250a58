package kernfile

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// AwaitReadable asks done at once, and again whenever the kernel wakes the
// readers of fd, until it says yes. It closes fd.
func AwaitReadable(ctx context.Context, fd int, done func() bool) error {
	// Only a non-blocking descriptor joins the runtime's poller.
	if err := unix.SetNonblock(fd, true); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	file := os.NewFile(uintptr(fd), "kernel event")
	defer file.Close()
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })()
	if err := conn.Read(func(uintptr) bool { return done() }); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}
