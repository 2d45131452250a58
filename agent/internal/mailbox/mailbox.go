//go:build unix

// Package mailbox accepts connections from sandboxes that block sockets. A
// mailbox is a directory of its user's, so all in it is untrusted: no link is
// followed, no open blocks, and the kernel names each client.
package mailbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

// maxBacklog bounds the entries that one look at a mailbox reads.
const maxBacklog = 1024

const openFlags = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC | unix.O_NOCTTY

// Accept takes over a connection. Client is the process that held its lock.
type Accept func(conn *protocol.Conn, client cgroup.Process)

// Box is a mailbox that is being served.
type Box struct {
	dir     *os.File
	uid     int
	watcher *fsnotify.Watcher
}

// Open opens the mailbox at path, which uid must own. A pid other than 0 is the process whose view counts.
func Open(pid, uid int, path string) (*Box, error) {
	dir, err := openDir(pid, path)
	if err != nil {
		return nil, fmt.Errorf("mailbox %s: %w", path, err)
	}
	b := &Box{dir: dir, uid: uid}
	if err := b.check(int(dir.Fd()), unix.S_IFDIR); err != nil {
		dir.Close()
		return nil, fmt.Errorf("mailbox %s: %w", path, err)
	}
	return b, nil
}

// Same reports whether both are the same directory.
func (b *Box) Same(other *Box) bool {
	ours, ourErr := b.dir.Stat()
	theirs, theirErr := other.dir.Stat()
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}

// Serve hands each client to accept, until Close.
func (b *Box) Serve(accept Accept) (err error) {
	if b.watcher, err = fsnotify.NewWatcher(); err != nil {
		return err
	}
	if err := b.watcher.Add(watchName(b.dir)); err != nil {
		return errors.Join(err, b.watcher.Close())
	}
	go func() {
		defer b.dir.Close()
		b.takeBacklog(accept)
		for {
			select {
			case event, open := <-b.watcher.Events:
				if !open {
					return
				}
				if event.Has(fsnotify.Create) {
					b.take(filepath.Base(event.Name), accept)
				}
			case err := <-b.watcher.Errors:
				if err != nil { // events may have been dropped
					b.takeBacklog(accept)
				}
			}
		}
	}()
	return nil
}

// Close ends Serve. Connections that were accepted stay open.
func (b *Box) Close() error {
	if b.watcher == nil {
		return b.dir.Close()
	}
	return b.watcher.Close()
}

func (b *Box) takeBacklog(accept Accept) {
	_, _ = b.dir.Seek(0, 0) // cannot fail on an open directory
	names, _ := b.dir.Readdirnames(maxBacklog)
	for _, name := range names {
		b.take(name, accept)
	}
}

// take connects to one entry. What is not a client's offer is passed over in silence.
func (b *Box) take(name string, accept Accept) {
	if strings.HasPrefix(name, ".") {
		return // still being made
	}
	entry, err := b.open(b.dir, name, unix.O_RDONLY|unix.O_DIRECTORY, unix.S_IFDIR)
	if err != nil {
		return
	}
	defer entry.Close()
	client, fifos, err := b.connect(entry)
	// An offer is taken once, and one whose client has died must not pile up.
	for _, file := range []string{protocol.MailboxLock, protocol.MailboxRequests, protocol.MailboxReplies} {
		_ = unix.Unlinkat(int(entry.Fd()), file, 0)
	}
	_ = unix.Unlinkat(int(b.dir.Fd()), name, unix.AT_REMOVEDIR)
	if err == nil {
		accept(protocol.NewConn(fifos.Transport()), client)
	}
}

func (b *Box) connect(entry *os.File) (client cgroup.Process, fifos protocol.FIFOs, err error) {
	lock, err := b.open(entry, protocol.MailboxLock, unix.O_RDONLY, unix.S_IFREG)
	if err != nil {
		return client, fifos, err
	}
	defer lock.Close()
	// Asking twice shows that the pid was not used again in between.
	if client, err = cgroup.FindProcess(holder(lock)); err != nil || holder(lock) != client.PID {
		return client, fifos, errors.Join(err, cgroup.ErrGone)
	}
	if fifos.In, err = b.open(entry, protocol.MailboxRequests, unix.O_RDONLY, unix.S_IFIFO); err != nil {
		return client, fifos, err
	}
	if fifos.Out, err = b.open(entry, protocol.MailboxReplies, unix.O_WRONLY, unix.S_IFIFO); err != nil {
		fifos.In.Close()
		return client, fifos, err
	}
	return client, fifos, nil
}

// holder returns the pid that has the file write-locked, or -1.
func holder(file *os.File) int {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) != nil || lock.Type != unix.F_WRLCK || lock.Pid <= 0 {
		return -1
	}
	return int(lock.Pid)
}

func (b *Box) open(dir *os.File, name string, flags int, kind uint32) (*os.File, error) {
	// Opening a device can have effects, so look first. The second look is the one that counts.
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil || !b.owns(&stat, kind) {
		return nil, errForeign
	}
	fd, err := unix.Openat(int(dir.Fd()), name, flags|openFlags, 0)
	if err != nil {
		return nil, err
	}
	if err := b.check(fd, kind); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

var errForeign = errors.New("it is not a directory that its user owns")

func (b *Box) check(fd int, kind uint32) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || !b.owns(&stat, kind) {
		return errForeign
	}
	return nil
}

func (b *Box) owns(stat *unix.Stat_t, kind uint32) bool {
	return int(stat.Uid) == b.uid && uint32(stat.Mode)&unix.S_IFMT == kind //nolint:unconvert // narrower on some systems
}
