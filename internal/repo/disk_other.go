//go:build !linux

package repo

import (
	"io/fs"
	"os"
)

// Only Linux has a daemon that reads for others, so Root and UID play no part here.

func (f *Finder) stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// Open opens a regular file in the Finder's view, with its user's rights. It never blocks.
func (f *Finder) Open(path string) (*os.File, fs.FileInfo, error) { return openOwn(path) }

func (f *Finder) resolve(path string) string { return resolveOwn(path) }
