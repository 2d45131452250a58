package protocol

import (
	"errors"
	"os"
	"time"
)

// A mailbox client makes a hidden directory with these three entries, write-locks
// the lock file so that the kernel can name it, and renames the directory into view.
const (
	MailboxRequests = "requests" // FIFO to the daemon
	MailboxReplies  = "replies"  // FIFO from the daemon
	MailboxLock     = "lock"
)

// MailboxGreeting is the daemon's first byte, sent once it holds both FIFOs open.
const MailboxGreeting = '\n'

// FIFOs are the two directions of a mailbox connection, opened non-blocking.
type FIFOs struct {
	In, Out *os.File
}

func (f FIFOs) Read(p []byte) (int, error)  { return f.In.Read(p) }
func (f FIFOs) Write(p []byte) (int, error) { return f.Out.Write(p) }

// Close closes both FIFOs.
func (f FIFOs) Close() error { return errors.Join(f.In.Close(), f.Out.Close()) }

// SetReadDeadline bounds Read.
func (f FIFOs) SetReadDeadline(t time.Time) error { return f.In.SetReadDeadline(t) }

// SetWriteDeadline bounds Write.
func (f FIFOs) SetWriteDeadline(t time.Time) error { return f.Out.SetWriteDeadline(t) }
