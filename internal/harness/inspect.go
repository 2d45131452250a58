package harness

import (
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/internal/harness/settings"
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
	// Old is set when a line is an earlier release's: it may begin no session, and a crash of tollrun blocks the shell.
	Old bool
	// Stale is set when a line or script is in another way not what this tollrun would write.
	Stale bool
	// ShortTimeout is set when the harness would end a wait before the hook does.
	ShortTimeout bool
	// Line is shell text that runs tollrun, and nothing else. It is never a repository's own.
	Line string
}

type settingsFile struct {
	scope Scope
	path  string
}

// files lists the harness's settings, the widest first.
func (h Harness) files(site Site) []settingsFile {
	files := []settingsFile{{User, h.Path(site, User)}}
	if site.Scope() == User {
		return files
	}
	files = append(files, settingsFile{Project, h.Path(site, Project)})
	if local := h.setup().localFile; local != "" {
		files = append(files, settingsFile{Project, filepath.Join(h.Dir(site, Project), local)})
	}
	return files
}

// Inspect lists the harness's files that call tollrun, or cannot be read. The widest come first.
func (h Harness) Inspect(site Site) (found []Wiring) {
	if elsewhere := h.setup().elsewhere; elsewhere != nil {
		for _, w := range elsewhere(h, site) {
			w.Line = h.Line(site, w.Scope)
			found = append(found, w)
		}
	}
	for _, file := range h.files(site) {
		w := Wiring{Scope: file.scope, Path: file.path, Line: h.Line(site, file.scope)}
		if h.inspectFile(&w, site) {
			found = append(found, w)
		}
	}
	return found
}

func (h Harness) inspectFile(w *Wiring, site Site) (wired bool) {
	s := h.setup()
	content, err := settings.Read(w.Path)
	if err == nil && s.script != nil {
		w.Stale = content.Plain() != h.script(site, w.Scope)
		return h.isScript(content)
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
	for _, e := range s.unhandled(present) {
		w.Unhandled = append(w.Unhandled, e.name)
	}
	for _, p := range present {
		switch bin := binOf(p.command); {
		case !h.wrote(p.command):
			w.ByHand = true
		case strings.Contains(p.command, replacesShell):
			w.Old, w.Stale = true, w.Stale || bin != "" && !settings.SameFile(bin, site.Bin)
		case s.cutsWaitShort(doc, p):
			w.ShortTimeout = true
		case p.command == h.Line(site, Project), filepath.IsAbs(bin) && settings.SameFile(bin, site.Bin) && p.command == h.fixedLine(bin):
			w.Line = p.command
		default:
			w.Stale = true
		}
	}
	return len(present) > 0
}

// Ignored says what to do about a setting or a form of file that keeps the harness from running the hooks, or "".
func (h Harness) Ignored(site Site) string {
	s := h.setup()
	if s.script != nil {
		return ""
	}
	for _, file := range h.files(site) {
		doc, err := settings.ReadJSON(file.path)
		if err != nil || len(h.handlers(doc)) == 0 && !s.switchedOff(doc) {
			continue
		}
		if step := h.IgnoredBecause(doc, site.Short(file.path)); step != "" {
			return step
		}
	}
	return ""
}
