package setup

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/cli/setup/settings"
	"github.com/tollrun/tollrun/internal/hook"
)

// Wiring is what one settings file has of tollrun.
type Wiring struct {
	Scope Scope
	Path  string
	// Unreadable says why the file could not be parsed.
	Unreadable error
	// Unhandled lists the events that should call tollrun, and do not.
	Unhandled []string
	// ByHand is set when the user wrote a line, so that what it runs is not known.
	ByHand bool
	// Stale is set when a line or plugin is not what this tollrun would write.
	Stale bool
	// Line is the shell text that runs this tollrun, and nothing else.
	Line string
}

type settingsFile struct {
	scope Scope
	path  string
}

func (h Harness) files(site Site) []settingsFile {
	files := []settingsFile{{User, h.path(site, User)}}
	if site.Scope() == User {
		return files
	}
	files = append(files, settingsFile{Project, h.path(site, Project)})
	if h.localFile != "" {
		files = append(files, settingsFile{Project, filepath.Join(h.Dir(site, Project), h.localFile)})
	}
	return files
}

// Inspect lists the harness's files that call tollrun, or cannot be read.
func (h Harness) Inspect(site Site) (found []Wiring) {
	for _, file := range h.files(site) {
		w := Wiring{Scope: file.scope, Path: file.path, Line: h.line(site.Bin)}
		if h.read(&w, site) {
			found = append(found, w)
		}
	}
	return found
}

func (h Harness) read(w *Wiring, site Site) (wired bool) {
	content, err := settings.Read(w.Path)
	if err == nil && h.events == nil {
		w.Stale = plainText(content.Text) != string(hook.OpenCodePlugin(site.Bin))
		return isPlugin(content.Text)
	}
	var doc *settings.JSON
	if err == nil {
		doc, err = settings.ParseJSON(content.Text)
	}
	if err != nil {
		w.Unreadable = err
		return true
	}
	present := h.handlers(doc)
	for _, e := range h.unhandled(present) {
		w.Unhandled = append(w.Unhandled, e.name)
	}
	for _, p := range present {
		switch bin := binOf(p.command); {
		case !h.wrote(p.command):
			w.ByHand = true
		case filepath.IsAbs(bin) && sameFile(bin, site.Bin) && p.command == h.line(bin):
			w.Line = p.command
		default:
			w.Stale = true
		}
	}
	return len(present) > 0
}

// binOf reads the binary's path back from a line that init wrote.
func binOf(line string) string {
	test, _, _ := strings.Cut(line, lineGuard)
	if commands, plain := classifier.Commands(test); plain && len(commands) == 1 && len(commands[0].Argv) == 3 {
		return commands[0].Argv[2]
	}
	return ""
}

// Ignored says what to do about a setting or a form of file that keeps the harness from running the hooks, or "".
func (h Harness) Ignored(site Site) string {
	if h.events == nil {
		return ""
	}
	for _, file := range h.files(site) {
		doc, err := ReadJSON(file.path)
		if err != nil || len(h.handlers(doc)) == 0 && !h.switchedOff(doc) {
			continue
		}
		if step := h.ignoredBecause(doc, site.Short(file.path)); step != "" {
			return step
		}
	}
	return ""
}

// Sandboxed reports whether the harness has a sandbox that needs the mailbox.
func (h Harness) Sandboxed() bool { return h.grant != nil }

// MissingGrant says how to open the mailbox to the harness's sandbox, or "" when it is open.
func (h Harness) MissingGrant(site Site) string { return h.grant.missing(h, site) }

// InitCommand is the command that wires the harness.
func (h Harness) InitCommand(scope Scope) string { return scope.InitCommand() + " --adapter " + h.Name }

// initCommand is InitCommand for the scope in which the harness is wired already.
func (h Harness) initCommand(site Site) string {
	if slices.ContainsFunc(h.Inspect(site), func(w Wiring) bool { return w.Scope == Project }) {
		return h.InitCommand(Project)
	}
	return h.InitCommand(User)
}
