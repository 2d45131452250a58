//go:build unix

package protocol

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// fifoRecheck is how soon a polled FIFO notices a close or a new deadline. Data wakes it at once.
const fifoRecheck = 100 * time.Millisecond

// polledFIFO is one end of a non-blocking FIFO, used without the runtime's
// poller. On macOS that takes no FIFO, so there are no deadlines, and kqueue
// gives no event when the far end closes.
type polledFIFO struct {
	file     *os.File
	deadline atomic.Pointer[time.Time]
}

// transfer repeats a read or write until it no longer would block.
func (f *polledFIFO) transfer(event int16, call func(int, []byte) (int, error), p []byte) (n int, err error) {
	raw, err := f.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	for {
		wait := fifoRecheck
		if deadline := f.deadline.Load(); deadline != nil && !deadline.IsZero() {
			wait = min(wait, time.Until(*deadline))
		}
		if wait <= 0 {
			return 0, os.ErrDeadlineExceeded
		}
		closed := raw.Control(func(fd uintptr) {
			if n, err = call(int(fd), p); errors.Is(err, unix.EAGAIN) {
				// Whatever it answers, the next call tells more.
				_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, int(wait.Milliseconds())+1)
			}
		})
		switch {
		case closed != nil:
			return 0, os.ErrClosed
		case err == nil:
			return n, nil
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			return 0, fmt.Errorf("%s: %w", f.file.Name(), err)
		}
	}
}

type polledFIFOs struct{ in, out polledFIFO }

func newPolledFIFOs(f FIFOs) Transport {
	return &polledFIFOs{in: polledFIFO{file: f.In}, out: polledFIFO{file: f.Out}}
}

func (f *polledFIFOs) Read(p []byte) (int, error) {
	n, err := f.in.transfer(unix.POLLIN, unix.Read, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (f *polledFIFOs) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = f.out.transfer(unix.POLLOUT, unix.Write, p[written:])
		written += n
	}
	return written, err
}

func (f *polledFIFOs) Close() error { return FIFOs{In: f.in.file, Out: f.out.file}.Close() }

func (f *polledFIFOs) SetReadDeadline(t time.Time) error {
	f.in.deadline.Store(&t)
	return nil
}

func (f *polledFIFOs) SetWriteDeadline(t time.Time) error {
	f.out.deadline.Store(&t)
	return nil
}
