package config

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/home"
)

// A source is a file that was read without an error.
type source struct {
	path string
	text []byte
}

// lastGood is a directory with a copy of each config file from when it last had no error.
// A copy's first line is the file's path. The empty lastGood has none.
type lastGood string

func lastGoodOf(layout home.Layout) lastGood {
	if layout.State == "" {
		return ""
	}
	return lastGood(filepath.Join(layout.State, "last-good"))
}

func (dir lastGood) file(path string) string {
	hash := fnv.New64a()
	hash.Write([]byte(path))
	return filepath.Join(string(dir), fmt.Sprintf("%x", hash.Sum64()))
}

func (dir lastGood) read(path string) (text []byte, found bool) {
	if dir == "" {
		return nil, false
	}
	kept, _ := os.ReadFile(dir.file(path)) // there may be none
	return bytes.CutPrefix(kept, []byte(path+"\n"))
}

// prune removes the copies of files that are gone, as a removed worktree's are.
func (dir lastGood) prune() {
	entries, _ := os.ReadDir(string(dir)) // there is none before the first copy
	for _, entry := range entries {
		file := filepath.Join(string(dir), entry.Name())
		kept, _ := os.ReadFile(file)
		if path, _, whole := strings.Cut(string(kept), "\n"); whole {
			if _, err := os.Stat(path); os.IsNotExist(err) {
				_ = os.Remove(file) // the next copy tries again
			}
		}
	}
}

// Remember keeps a copy of each file that was read without an error, to hold while that file has one.
// If a copy cannot be written, the warning about a later error says that there is none.
func (c Config) Remember(layout home.Layout) {
	dir := lastGoodOf(layout)
	for _, good := range c.sources {
		if kept, found := dir.read(good.path); dir == "" || found && bytes.Equal(kept, good.text) {
			continue
		}
		dir.prune()
		if os.MkdirAll(string(dir), 0o700) == nil {
			_ = settings.Write(dir.file(good.path), good.path+"\n"+string(good.text), 0o600)
		}
	}
}

// Meanwhile says what holds in place of the files that have an error.
func (c Config) Meanwhile() string {
	if len(c.LeftOut) == 0 {
		return "Until it is mended, the file's last good settings and rules hold."
	}
	return strings.Join(c.LeftOut, " and ") + " never had any good settings or rules to fall back on. " +
		"Until it is mended it is left out, but for those of its [[guard.deny]] rules that can be made out."
}
