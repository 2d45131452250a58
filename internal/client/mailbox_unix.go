//go:build unix

package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// mailboxPatience is short: a sandbox cannot start a daemon, only meet the one that the hook started.
const mailboxPatience = 5 * time.Second

// DialMailbox reaches the daemon that serves a mailbox, as a sandboxed command does.
func DialMailbox(mailbox string) (*protocol.Conn, error) {
	redial := func() (protocol.Transport, error) { return openMailbox(mailbox) }
	fifos, err := redial()
	if err != nil {
		return nil, err
	}
	return protocol.NewConn(&watched{Transport: fifos, pid: func() int { return 0 }, redial: redial}), nil
}

func openMailbox(mailbox string) (protocol.Transport, error) {
	hidden, err := os.MkdirTemp(mailbox, ".")
	if err != nil {
		// Not wrapped: a missing mailbox must not read as a missing daemon, which Connect would start in the sandbox.
		return nil, fmt.Errorf("this sandbox blocks sockets and does not grant %s; run `tollrun init` outside it and restart the harness", mailbox)
	}
	visible := filepath.Join(mailbox, strings.TrimPrefix(filepath.Base(hidden), "."))
	defer os.RemoveAll(hidden)
	defer os.RemoveAll(visible) // open FIFOs need no name

	fifos, err := post(hidden, visible)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("this sandbox blocks sockets, and no daemon answered at the mailbox %s (%w); run `tollrun doctor` outside the sandbox", mailbox, os.ErrDeadlineExceeded)
	} else if err != nil {
		return nil, fmt.Errorf("this sandbox blocks sockets, and the mailbox %s failed: %s", mailbox, err.Error())
	}
	return fifos, nil
}

// post offers a connection and waits for the daemon to take it.
func post(hidden, visible string) (protocol.Transport, error) {
	lock, err := os.Create(filepath.Join(hidden, protocol.MailboxLock))
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return nil, err
	}

	// Until the daemon has both FIFOs open we hold their far ends, so that neither side sees an early end of file.
	in, inFar, err := makeFIFO(filepath.Join(hidden, protocol.MailboxReplies))
	if err != nil {
		return nil, err
	}
	defer inFar.Close()
	outFar, out, err := makeFIFO(filepath.Join(hidden, protocol.MailboxRequests))
	if err != nil {
		in.Close()
		return nil, err
	}
	defer outFar.Close()

	fifos := protocol.FIFOs{In: in, Out: out}.Transport()
	if err = os.Rename(hidden, visible); err == nil {
		err = awaitGreeting(fifos, home.Layout{State: filepath.Dir(filepath.Dir(visible))})
	}
	if err != nil {
		fifos.Close()
		return nil, err
	}
	return fifos, nil
}

func makeFIFO(path string) (reader, writer *os.File, err error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, nil, err
	}
	if reader, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return nil, nil, err
	}
	if writer, err = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err != nil {
		reader.Close()
		return nil, nil, err
	}
	return reader, writer, nil
}

// awaitGreeting waits longer for a daemon that holds its lock: that one is slow, not absent.
func awaitGreeting(replies protocol.Transport, beside home.Layout) error {
	for start := time.Now(); ; {
		if err := replies.SetReadDeadline(time.Now().Add(mailboxPatience)); err != nil {
			return err
		}
		_, err := replies.Read(make([]byte, 1))
		if err == nil {
			return replies.SetReadDeadline(time.Time{})
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) >= unseenPatience || !locked(beside.AgentLock()) {
			return err
		}
	}
}

func locked(path string) bool {
	lock, err := os.Open(path)
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
