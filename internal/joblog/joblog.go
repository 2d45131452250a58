// Package joblog keeps and reads the output of detached jobs, within bounds.
package joblog

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// MaxFile is the size at which a log's one older part is replaced.
	MaxFile = 8 << 20
	// MaxLogs is how many finished jobs keep their logs.
	MaxLogs = 100

	olderPart = ".1"
	pollEvery = 50 * time.Millisecond
)

// Create makes a new log in dir, and removes the oldest ones. The log counts as being written while the file is open.
func Create(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	prune(dir)
	file, err := os.CreateTemp(dir, time.Now().UTC().Format("20060102T150405.000")+"-*.log")
	if err == nil {
		markWriting(file)
	}
	return file, err
}

func prune(dir string) {
	entries, _ := os.ReadDir(dir) // sorted, so oldest first
	var finished []string
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); filepath.Ext(path) == ".log" && !beingWritten(path) {
			finished = append(finished, path)
		}
	}
	for _, path := range finished[:max(len(finished)-MaxLogs+1, 0)] {
		os.Remove(path)
		os.Remove(path + olderPart)
	}
}

// Copy writes output to the log at path, which file has open, until output ends.
// It reads on when the disk is full: that must not stop the command.
func Copy(file *os.File, path string, output io.Reader) {
	buffer, size := make([]byte, 64<<10), 0
	for {
		n, err := output.Read(buffer)
		if size+n > MaxFile {
			if next := rotate(path); next != nil {
				file.Close()
				file, size = next, 0
			}
		}
		if size+n <= MaxFile {
			written, _ := file.Write(buffer[:n])
			size += written
		}
		if err != nil {
			return
		}
	}
}

// rotate leaves a file at path at every moment, for whoever follows it.
func rotate(path string) *os.File {
	next, err := os.CreateTemp(filepath.Dir(path), ".next-*")
	if err != nil {
		return nil
	}
	markWriting(next)
	os.Remove(path + olderPart)
	_ = os.Link(path, path+olderPart) // without it, only the newer part is kept
	if os.Rename(next.Name(), path) != nil {
		next.Close()
		os.Remove(next.Name())
		return nil
	}
	return next
}

// Print writes the log at path, which uid must own, and goes on until ended is closed.
// Settle is how long the writer may then need to put down the last of it.
func Print(w io.Writer, path string, uid int, ended <-chan struct{}, settle time.Duration) error {
	file, err := openOwned(path, uid)
	if err != nil {
		return err
	}
	defer func() { file.Close() }()
	if older, err := openOwned(path+olderPart, uid); err == nil {
		if !sameFile(older, file) {
			_, err = io.Copy(w, older)
		}
		older.Close()
		if err != nil {
			return err
		}
	}
	var giveUp time.Time
	for {
		select {
		case <-ended:
			ended, giveUp = nil, time.Now().Add(settle)
		default:
		}
		last := !giveUp.IsZero() && (time.Now().After(giveUp) || !beingWritten(path))
		current, err := openOwned(path, uid)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		rotated := err == nil && !sameFile(current, file)
		if _, err := io.Copy(w, file); err != nil {
			return err
		}
		if rotated {
			file, current = current, file
		}
		current.Close()
		if last && !rotated {
			return nil
		} else if !rotated {
			time.Sleep(pollEvery)
		}
	}
}

func sameFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
