package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// MaxSize is the largest file that is read, far above any real settings file.
const MaxSize = 4 << 20

var errNotUTF8 = errors.New("it is not UTF-8 text")

// Content is what a file holds, or that there is no file.
type Content struct {
	Exists bool   `json:"exists"`
	Text   string `json:"text"`
}

// Read returns the content at path. Its errors leave naming the file to the caller.
func Read(path string) (Content, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Content{}, nil
	case err != nil:
		return Content{}, errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return Content{}, errors.New("it is not a regular file")
	case info.Size() > MaxSize:
		return Content{}, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Content{}, errors.Unwrap(err)
	}
	return Content{Exists: true, Text: string(text)}, nil
}

// Resolve follows symbolic links to the place where the file is, or would be.
// Writing there keeps a link into a dotfiles repository a link.
func Resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return resolved, err
	}
	dir, err := Resolve(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	if target == path {
		return "", errors.New("it is a link to itself")
	}
	return Resolve(target)
}

// Write replaces the file at path in one step: a reader sees all of the old
// text or all of the new. An existing file keeps its mode and owner, and a new one gets mode.
func Write(path, text string, mode fs.FileMode) error {
	old, statErr := os.Stat(path)
	if statErr == nil {
		mode = old.Mode().Perm()
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())

	_, err = temp.WriteString(text)
	if err == nil && statErr == nil {
		err = keepOwner(temp, old)
	}
	if err = errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// IsDir reports whether path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
