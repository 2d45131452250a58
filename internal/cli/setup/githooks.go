package setup

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/repo"
)

// HeavyHook is a line of a git hook that runs a heavy check outside the queue.
// A harness's hook sees only "git commit", so the line must queue itself.
type HeavyHook struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Text   string `json:"text"`
	Queued string `json:"queued"` // the line to put in its place
}

// hookLists are the files in which hook managers keep their commands, and the key before each.
var hookLists = []struct{ glob, key string }{
	{"lefthook*.*", "run"},
	{".lefthook*.*", "run"},
	{".config/lefthook*.*", "run"},
	{".pre-commit-config.yaml", "entry"},
}

// scriptGlobs are where they keep scripts. Git's own directory is asked of git.
var scriptGlobs = []string{".husky/*", ".lefthook/*/*"}

// UnknownHook is a git hook that may run a heavy check where the scan cannot see it.
type UnknownHook struct{ File, Why string }

// plainPrograms start no check. A line with tollrun is in the queue already.
var plainPrograms = strings.Fields(`: [ awk basename cat cd command cut date diff dirname echo exit false git grep head printf
	read return sed set shift sleep sort tail test tollrun touch tr trap true uniq unset wc`)

// ScanGitHooks finds the heavy checks in the project's git hooks, and the hooks that it cannot judge.
func ScanGitHooks(site harness.Site, policy classifier.Policy) ([]HeavyHook, []UnknownHook) {
	s := hookScanner{site: site, policy: policy, found: []HeavyHook{}}
	s.policy.Resource, s.policy.Protect = cmp.Or(policy.Resource, "build"), false
	for _, file := range s.scripts() {
		s.file = file
		switch content, err := settings.Read(file); {
		case settings.IsDir(file):
		case err != nil:
			s.giveUp("it cannot be read: " + err.Error())
		case !isShellScript(content.Plain()):
			s.giveUp("it is not a shell script")
		default:
			s.scanScript(file, 0, content.Plain())
		}
	}
	for _, list := range hookLists {
		for _, file := range s.glob(list.glob) {
			s.file = file
			content, err := settings.Read(file)
			if err != nil {
				s.giveUp("it cannot be read: " + err.Error())
			} else if strings.Contains(content.Text, "repo: http") {
				s.giveUp("it runs hooks from other repositories")
			}
			s.scanList(file, list.key, strings.Split(content.Plain(), "\n"))
		}
	}
	return s.found, s.unknown
}

type hookScanner struct {
	site    harness.Site
	policy  classifier.Policy
	found   []HeavyHook
	unknown []UnknownHook
	file    string // the one being scanned
}

// giveUp notes the first reason for which the current file cannot be judged.
func (s *hookScanner) giveUp(why string) {
	if !slices.ContainsFunc(s.unknown, func(u UnknownHook) bool { return u.File == s.file }) {
		s.unknown = append(s.unknown, UnknownHook{s.file, why})
	}
}

// noteOtherPrograms looks at a script whose heavy checks are queued for anything else that could start one.
func (s *hookScanner) noteOtherPrograms(queued string) {
	commands, _ := classifier.Commands(queued)
	for _, command := range commands {
		if len(command.Argv) > 0 && !slices.Contains(plainPrograms, filepath.Base(command.Argv[0])) && !strings.Contains(command.Text, " admission run ") {
			s.giveUp("it runs `" + display.Cut(command.Text, 60) + "`")
		}
	}
}

// glob matches beneath the root, whose own name may hold a pattern's characters.
func (s *hookScanner) glob(pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(s.site.Root), pattern)
	for i, match := range matches {
		matches[i] = filepath.Join(s.site.Root, match)
	}
	return matches
}

func (s *hookScanner) scripts() (files []string) {
	for _, pattern := range scriptGlobs {
		files = append(files, s.glob(pattern)...)
	}
	// Git knows about core.hooksPath and worktrees.
	out, err := s.site.Git("rev-parse", "--git-path", "hooks").Output()
	if err != nil {
		return files
	}
	dir := strings.TrimSuffix(string(out), "\n")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.site.Root, dir)
	}
	if dir == filepath.Join(s.site.Root, ".husky", "_") { // husky's own stubs, which only run the scripts above
		return files
	}
	entries, err := os.ReadDir(dir)
	s.file = dir
	if err != nil && !errors.Is(err, fs.ErrNotExist) && dir != os.DevNull {
		s.giveUp("it cannot be listed")
	}
	for _, entry := range entries {
		// No hook has a dot in its name: those are samples and backups.
		file := filepath.Join(dir, entry.Name())
		if !strings.Contains(entry.Name(), ".") && !slices.ContainsFunc(files, func(seen string) bool { return settings.SameFile(seen, file) }) {
			files = append(files, file)
		}
	}
	return files
}

// isShellScript also accepts a text without "#!", as git and husky do.
func isShellScript(text string) bool {
	first, _, _ := strings.Cut(text, "\n")
	if !strings.HasPrefix(first, "#!") {
		return !strings.Contains(text, "\x00")
	}
	return slices.ContainsFunc(strings.Fields(first), func(word string) bool { return strings.HasSuffix(word, "sh") })
}

// scanScript reports the heavy lines of a script that starts after the first linesBefore lines of file.
func (s *hookScanner) scanScript(file string, linesBefore int, script string) {
	lines := strings.Split(script, "\n")
	for i, queued := range strings.Split(s.queue(script), "\n") {
		s.report(file, linesBefore+i+1, lines[i], queued)
	}
}

// scanList reads lines such as "run: npm test" in YAML, TOML or JSON. A YAML
// library would add to the start of every hook call, for the sake of one hint.
func (s *hookScanner) scanList(file, key string, lines []string) {
	for i := 0; i < len(lines); i++ {
		line := strings.TrimRight(lines[i], " \t")
		at := strings.IndexAny(line, ":=")
		if at < 0 || strings.Trim(line[:at], " \t-\"") != key {
			continue
		}
		value := strings.TrimLeft(line[at+1:], " \t")
		lead := line[:len(line)-len(value)]
		if quoted, err := strconv.QuotedPrefix(value); err == nil && value[0] == '"' {
			command, _ := strconv.Unquote(quoted)
			if queued := s.queue(command); queued != command {
				s.report(file, i+1, line, lead+settings.QuoteJSON(queued)+value[len(quoted):])
			}
			continue
		}
		switch end := strings.LastIndexByte(value, '\''); {
		case strings.HasPrefix(value, "'") && end > 0:
			command := strings.ReplaceAll(value[1:end], "''", "'")
			s.report(file, i+1, line, lead+"'"+strings.ReplaceAll(s.queue(command), "'", "''")+value[end:])
		case value == "" || value[0] == '|' || value[0] == '>':
			block := indentedBeyond(strings.Index(line, key), lines[i+1:])
			s.scanScript(file, i+1, strings.Join(block, "\n"))
			i += len(block)
		default:
			s.report(file, i+1, line, lead+s.queue(value))
		}
	}
}

func indentedBeyond(column int, lines []string) []string {
	for i, line := range lines {
		if text := strings.TrimLeft(line, " "); text != "" && len(line)-len(text) <= column {
			return lines[:i]
		}
	}
	return lines
}

func (s *hookScanner) report(file string, number int, line, queued string) {
	if queued != line {
		s.found = append(s.found, HeavyHook{file, number, strings.TrimSpace(line), strings.TrimSpace(queued)})
	}
}

// queue puts the wrapper where the classifier would, without the project root
// and the label, which belong to one checkout and to a coding agent's call.
func (s *hookScanner) queue(script string) string {
	const endOfLabel = "--end-of-label"
	decision := classifier.Classify(s.policy, repo.New(repo.Options{}), classifier.Request{
		Command: script, Dir: s.site.Root, Bin: s.site.Bin, Rewrite: true, QueueFlags: []string{endOfLabel},
		// A denial would hide the heavy lines, and a script is never denied.
		Getenv: func(name string) string { return map[string]string{"TOLLRUN_ALLOW_COMMIT_TREE": "1"}[name] },
	})
	if decision.Diagnostic != "" {
		s.giveUp(decision.Diagnostic)
	}
	text := decision.Command
	s.noteOtherPrograms(text)
	if text == script {
		return script
	}
	for {
		before, after, found := strings.Cut(text, " "+endOfLabel)
		start := strings.LastIndex(before, " --project-root ")
		if !found || start < 0 {
			break
		}
		text = before[:start] + after
	}
	// A hook is often committed, so it names no path that every PATH has anyway.
	if dir := filepath.Dir(s.site.Bin); dir == "/usr/bin" || dir == "/usr/local/bin" {
		text = strings.ReplaceAll(text, s.site.Bin+" admission run ", filepath.Base(s.site.Bin)+" admission run ")
	}
	return text
}
