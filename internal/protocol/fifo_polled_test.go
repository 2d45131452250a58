//go:build unix

package protocol

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// polledPair connects two ends by real FIFOs that, as on macOS, the runtime does not poll.
func polledPair(t *testing.T) (a, b Transport) {
	open := func(path string, mode int) *os.File {
		fd, err := unix.Open(path, mode|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		// NewFile leaves a blocking descriptor out of the poller.
		blocking := unix.SetNonblock(fd, false)
		file := os.NewFile(uintptr(fd), path)
		if err := errors.Join(blocking, unix.SetNonblock(fd, true)); err != nil || file.SetDeadline(time.Time{}) == nil {
			t.Fatalf("the FIFO is polled by the runtime, or: %v", err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	there, back := filepath.Join(t.TempDir(), "there"), filepath.Join(t.TempDir(), "back")
	if err := errors.Join(unix.Mkfifo(there, 0o600), unix.Mkfifo(back, 0o600)); err != nil {
		t.Fatal(err)
	}
	thereIn, backIn := open(there, unix.O_RDONLY), open(back, unix.O_RDONLY)
	return newPolledFIFOs(FIFOs{In: backIn, Out: open(there, unix.O_WRONLY)}), newPolledFIFOs(FIFOs{In: thereIn, Out: open(back, unix.O_WRONLY)})
}

func TestPolledFIFOsCarryMoreThanTheirBufferAndThenEnd(t *testing.T) {
	a, b := polledPair(t)
	sent := bytes.Repeat([]byte("0123456789"), 1<<16)
	written := make(chan error, 1)
	go func() {
		_, err := a.Write(sent)
		written <- errors.Join(err, a.Close())
	}()
	got, err := io.ReadAll(b)
	if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d of %d bytes: %v", len(got), len(sent), err)
	}
	if _, err := b.Write([]byte("x")); !errors.Is(err, unix.EPIPE) {
		t.Errorf("a write to a closed peer = %v", err)
	}
}

func TestPolledFIFOsKeepDeadlines(t *testing.T) {
	a, _ := polledPair(t)
	soon := time.Now().Add(10 * time.Millisecond)
	if err := errors.Join(a.SetReadDeadline(soon), a.SetWriteDeadline(soon)); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Write(make([]byte, 4<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a write that nobody reads = %v", err)
	}
	if _, err := a.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read that nobody answers = %v", err)
	}
}

func TestClosingPolledFIFOsEndsARead(t *testing.T) {
	a, _ := polledPair(t)
	time.AfterFunc(10*time.Millisecond, func() { a.Close() })
	if _, err := a.Read(make([]byte, 1)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("Read = %v", err)
	}
}
