package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tollrun/tollrun/classifier"
)

// maxFileSize bounds a file of rules.
const maxFileSize = 32 << 20

// Rules are a user's permission rules. A harness matches them against the
// rewritten command only, so a prefix would hide a command from them. Both
// methods err towards leaving the command as written.
type Rules interface {
	// Binding returns a rule that a prefix would stop from applying to a segment of command.
	Binding(command string, segment classifier.Segment) (Rule, bool)
	// Hidden returns a rule for another command in the text that the rewrite would switch off.
	Hidden(command, rewritten string) (Rule, bool)
}

// A Rule is one of the user's rules, for naming it in a message.
type Rule struct {
	Effect string // in the harness's own word, such as deny, forbidden or prompt
	Text   string
	File   string
}

func (r Rule) String() string {
	return fmt.Sprintf("the %s rule %s in %s", r.Effect, r.Text, r.File)
}

// places says where a harness looks for its settings.
type places struct {
	getenv  func(string) string
	system  string // the administrator's directory
	project string // where the conversation started
	dir     string // where the command runs
}

// userDir is the directory that the variable names, or else name in the home directory.
func (p places) userDir(variable, name string) string {
	if dir := p.getenv(variable); dir != "" {
		return dir
	}
	return filepath.Join(p.getenv("HOME"), name)
}

// ancestors lists each of dirs and every directory above them, once.
func ancestors(dirs ...string) []string {
	var all []string
	for _, dir := range dirs {
		for dir = filepath.Clean(dir); filepath.IsAbs(dir) && !slices.Contains(all, dir); dir = filepath.Dir(dir) {
			all = append(all, dir)
		}
	}
	return all
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// readFile returns a file's text without its byte order mark, and nothing for a missing file.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))), nil
}

// filesIn lists the files of dir that have the extension, and nothing for a missing directory.
func filesIn(dir, extension string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if absent(err) {
		return nil, nil
	}
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && filepath.Ext(entry.Name()) == extension {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files, err
}

// phrases lists every run of words in which a harness might find a command:
// the segment, what it runs in turn, and each piece of its text between shell
// operators, in case the harness reads quoted text differently than we do.
func phrases(segment classifier.Segment) [][]string {
	all := append([][]string{segment.Argv, slices.Concat(segment.Assigns, segment.Argv)}, segment.Inner...)
	unquoted := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`'"\`, r) {
			return -1
		}
		return r
	}, segment.Text)
	for piece := range strings.FieldsFuncSeq(unquoted, func(r rune) bool { return strings.ContainsRune(operators, r) }) {
		all = append(all, strings.Fields(piece))
	}
	return all
}

const operators = "&|;<>()`\n"
