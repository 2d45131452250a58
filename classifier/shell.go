package classifier

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// shell is the state that builtins change, apart from variables.
type shell struct {
	// dir is empty when the text does not tell. previous is where `cd -` leads.
	dir, previous string
	pushed        *pushedDir
	// stayed is where the shell still is, after a cd that is bound to fail.
	stayed    string
	args      []word
	exportAll bool
	// cramped is true after a ulimit under which the wrapper could not start.
	cramped bool
}

type pushedDir struct {
	dir   string
	below *pushedDir
}

// settle undoes a cd to a missing directory. In `cd nope && a; b`, it is called before b.
func (s *shell) settle() (failed bool) {
	if s.stayed == "" {
		return false
	}
	s.dir, s.stayed = s.stayed, ""
	return true
}

func (s *shell) set(args []word) {
	for i := 0; i < len(args); i++ {
		flags := args[i].value
		if flags == "--" || !strings.HasPrefix(flags, "-") && !strings.HasPrefix(flags, "+") {
			s.args = nil
			return
		}
		exports := strings.Contains(flags, "a")
		if strings.HasSuffix(flags, "o") && i+1 < len(args) {
			i++
			exports = exports || args[i].value == "allexport"
		}
		if exports {
			s.exportAll = flags[0] == '-'
		}
	}
}

// roomyKiB is a limit on address space or data that leaves Go's runtime room to start.
// It reserves 1.2 GiB before main runs, and any Go program dies under a limit a little below that.
const roomyKiB = 3 << 19

func (s *shell) ulimit(args []word) {
	options := scanner{rest: args, valued: "-v -d", clusters: true}
	for arg, ok := options.next(); ok; arg, ok = options.next() {
		if kib, err := strconv.Atoi(arg.value.value); arg.hasValue && (arg.value.unknown || err == nil && kib < roomyKiB) {
			s.cramped = true
		}
	}
}

func (w *walker) changeDir(c context, builtin string, args []word) {
	s := &w.shell
	from := s.dir
	operand := slices.IndexFunc(args, func(a word) bool { return !names("-L -P -e --").has(a.value) })
	switch {
	case builtin == "popd":
		if s.pushed != nil {
			s.dir, s.pushed = s.pushed.dir, s.pushed.below
		}
	case operand < 0 && builtin == "pushd":
		s.dir = ""
	case operand < 0:
		s.dir = resolve(from, w.lookup(c, "HOME").word)
	case args[operand].value == "-":
		s.dir = s.previous
	default:
		// The shell takes ".." away by name, where git and chdir follow links.
		s.dir = resolve(from, args[operand])
		if s.dir != "" {
			s.dir = filepath.Clean(s.dir)
		}
		if s.dir != "" && s.stayed == "" && !w.ran && w.policy.Protect && w.repos.Stat(s.dir) != Directory {
			s.stayed = from
		}
	}
	s.previous = from
	if builtin == "pushd" {
		s.pushed = &pushedDir{from, s.pushed}
	}
}

// maxPath is PATH_MAX.
const maxPath = 4096

// resolve returns the absolute path that a word names in dir, or "" if the text
// does not tell.
func resolve(dir string, path word) string {
	switch {
	case !path.certain() || len(dir)+len(path.value) > maxPath:
		return ""
	case strings.HasPrefix(path.value, "/") || filepath.IsAbs(path.value):
		return nativePath(path.value)
	case dir == "" || path.value == "":
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + path.value
}

// stat tells what a word names in dir.
func (w *walker) stat(dir string, path word) PathKind {
	if full := resolve(dir, path); full != "" && path.value != "" {
		return w.repos.Stat(full)
	}
	return Missing
}
