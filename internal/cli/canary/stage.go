package canary

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// fakeProgram marks the directory through which it was called, with its first instruction.
const fakeProgram = `#!/bin/sh
: >"${0%/*}/marker"
`

// A stage is a temporary directory with all that the commands name. None of them reaches a real git, pkill or killall.
type stage struct {
	dir  string
	word string // part of dir, and so of every command
	// shell reads the commands.
	shell string
	// slots counts the directories with a fake program.
	slots int
}

func newStage() (*stage, error) {
	shell, err := exec.LookPath("bash")
	if err != nil {
		if shell, err = exec.LookPath("sh"); err != nil {
			return nil, fmt.Errorf("the canary needs a POSIX shell: %w", err)
		}
	}
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	s := &stage{word: protocol.ExperimentPrefix + strconv.FormatUint(rand.Uint64(), 36), shell: shell}
	s.dir = filepath.Join(temporary, s.word)
	return s, os.Mkdir(s.dir, 0o700)
}

// build lays out two clones and a second worktree, of which the guard reads no more
// than this, and a project with a broken config.
func (s *stage) build(linger bool) error {
	script := fakeProgram
	if linger {
		script += "sleep 0.1\n"
	}
	const remote = "[core]\n\trepositoryformatversion = 1\n[remote \"origin\"]\n\turl = /nonexistent\n"
	files := map[string]string{
		"fake":                                 script,
		"full/.git/config":                     remote,
		"partial/.git/config":                  remote + "\tpromisor = true\n\tpartialclonefilter = blob:none\n",
		"full/.git/logs/refs/stash":            "0 1 canary <canary> 1 +0000\tWIP on main: 1 canary\n",
		"full/.git/worktrees/linked/HEAD":      "ref: refs/heads/linked\n",
		"full/.git/worktrees/linked/commondir": "../..\n",
		"linked/.git":                          "gitdir: ../full/.git/worktrees/linked\n",
		"broken/" + config.ProjectFile:         "[admission.guard\n",
	}
	for _, clone := range []string{"full", "partial"} {
		files[clone+"/.git/HEAD"], files[clone+"/.git/objects/info/packs"] = "ref: refs/heads/main\n", ""
	}
	for name, text := range files {
		path := filepath.Join(s.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
			return err
		}
	}
	return nil
}

// A slot is the path of a fake program in a directory of its own, so that each command has its own marker.
type slot string

func (s *stage) newSlot(program string) (slot, error) {
	s.slots++
	dir := filepath.Join(s.dir, strconv.Itoa(s.slots))
	path := filepath.Join(dir, program)
	return slot(path), errors.Join(os.Mkdir(dir, 0o700), os.Symlink(filepath.Join("..", "fake"), path))
}

// namedIn reports whether a text holds the slot, however the directories above the stage are quoted.
func (s slot) namedIn(text string) bool {
	return strings.Contains(text, string(s)[strings.LastIndex(string(s), protocol.ExperimentPrefix):])
}

func (s slot) marked() bool {
	_, err := os.Lstat(filepath.Join(filepath.Dir(string(s)), "marker"))
	return err == nil
}

// command spells a case for the program of a slot.
func (s *stage) command(c testCase, at slot) string {
	args := c.args[1:]
	if c.clone != "" {
		args = append([]string{"-C", filepath.Join(s.dir, c.clone)}, c.args...)
	}
	text := c.assignment + display.Command(append([]string{string(at)}, args...))
	switch c.form {
	case formWrapped:
		return "cd / && env LC_ALL=C nice " + text
	case formShell:
		return display.Command([]string{filepath.Base(s.shell), "-c", text})
	}
	return text
}
