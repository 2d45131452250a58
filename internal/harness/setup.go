package harness

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

// setup says where a harness keeps its hooks, and how it spells them.
type setup struct {
	programs []string // one on PATH shows that it is installed
	// The user's settings are in $dirVariable/dirBeneath if that is set, else in ~/userDir.
	userDir, dirVariable, dirBeneath string
	projectDir                       string
	file                             string // in either directory
	localFile                        string // in projectDir, for what is not committed
	// sharesProjectDir is set when projectDir is no sign that this harness is used.
	sharesProjectDir bool

	// script, where file is a program and no list of hooks, returns its text.
	script func(program string) string

	events  []hookEvent
	grouped bool // handlers stand in groups, and the group has the matcher
	version bool // the file needs "version": 1
	typed   bool // handlers say "type": "command"
	// The names of a handler's members.
	commandKey, timeoutKey, statusKey string
	timeoutUnit                       time.Duration
	warning                           string // the reply that shows a message, %s, and blocks nothing
	silence                           string // the reply that says nothing

	// What makes the harness skip its whole file.
	rejectsComments, rejectsMark bool
	offSwitch                    []string // a setting that turns all hooks off, then the value that does

	grant grant
	// elsewhere finds hooks that init does not manage.
	elsewhere func(Harness, Site) []Wiring
	// trusts reports whether the user has done trustProject or trustUser.
	trusts                  func(Harness, Site) (bool, error)
	trustProject, trustUser string
}

// A hookEvent is one event that needs a handler.
type hookEvent struct {
	name, matcher string
	status        string        // what the user is shown while the hook runs
	waits         bool          // a check waits for its turn here
	limit         time.Duration // the harness's own, where that is below quickTimeout
}

// A grant lets commands in a harness's sandbox write to the mailbox, and nothing more.
type grant interface {
	edit(h Harness, site Site, scope Scope) settings.Edit
	// missing says how to get the grant where the harness's settings lack it, or "".
	missing(h Harness, site Site) string
}

const (
	systemMessage = `{"systemMessage":"%s"}`
	waitingStatus = "tollrun: a heavy command waits here for its turn"
	// pluginID names the plugin and its marketplace in the settings of Claude Code and Codex.
	pluginID = "tollrun@tollrun"
)

// Installed reports whether the harness is on PATH or has left settings.
// The second finds editor extensions, which bring their own copy.
func (h Harness) Installed(site Site) bool {
	return h.Program() != "" || settings.IsDir(h.Dir(site, User)) || !h.setup().sharesProjectDir && settings.IsDir(h.Dir(site, Project))
}

// Program is the path of the harness's executable, or "".
func (h Harness) Program() string {
	for _, name := range h.setup().programs {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// Dir is the directory of the harness's settings.
func (h Harness) Dir(site Site, scope Scope) string {
	s := h.setup()
	if scope == Project {
		return filepath.Join(site.Root, s.projectDir)
	}
	if dir := site.Getenv(s.dirVariable); dir != "" {
		return filepath.Join(dir, s.dirBeneath)
	}
	return filepath.Join(site.Home, s.userDir)
}

// Path is the file that holds the hooks.
func (h Harness) Path(site Site, scope Scope) string {
	return filepath.Join(h.Dir(site, scope), h.setup().file)
}

// Edits returns the change that adds the hooks, and the one that grants the
// mailbox to the sandbox. The second is nil where none is needed, or the first does both.
func (h Harness) Edits(site Site, scope Scope) (hooks settings.Edit, grant *settings.Edit) {
	s := h.setup()
	if s.script != nil {
		return h.scriptEdit(site, scope), nil
	}
	hooks = settings.Edit{
		Path: h.Path(site, scope), What: h.Title + " hooks",
		Do:   settings.Through(settings.ParseJSON, func(doc *settings.JSON) error { return h.wire(doc, h.Line(site, scope)) }),
		Undo: settings.Through(settings.ParseJSON, h.unwire),
	}
	if s.grant == nil {
		return hooks, nil
	}
	grant = new(s.grant.edit(h, site, scope))
	if grant.Path == hooks.Path {
		hooks.What += " and sandbox grant"
		hooks.Do, hooks.Undo = hooks.Do.Then(grant.Do), grant.Undo.Then(hooks.Undo)
		return hooks, nil
	}
	if s.localFile != "" { // earlier releases put the grant beside the hooks
		hooks.Do, hooks.Undo = hooks.Do.Then(grant.Undo), grant.Undo.Then(hooks.Undo)
	}
	return hooks, grant
}

func (h Harness) scriptEdit(site Site, scope Scope) settings.Edit {
	return settings.Edit{
		Path: h.Path(site, scope), What: h.Title + " plugin",
		Do: func(content settings.Content) (settings.Content, error) {
			if content.Exists && !h.isScript(content) {
				return content, errors.New("tollrun did not write it")
			}
			if script := h.script(site, scope); content.Plain() != script {
				return settings.Content{Exists: true, Text: script}, nil
			}
			return content, nil
		},
		Undo: func(content settings.Content) (settings.Content, error) {
			if h.isScript(content) {
				return settings.Content{}, nil
			}
			return content, nil
		},
	}
}

func (h Harness) script(site Site, scope Scope) string {
	if scope == Project {
		return h.setup().script(programOnPath)
	}
	return h.setup().script(site.Bin)
}

// isScript knows tollrun's script, of any release and for any binary, by its heading.
func (h Harness) isScript(content settings.Content) bool {
	heading, _, _ := strings.Cut(h.setup().script(""), "\n")
	return strings.HasPrefix(content.Plain(), heading)
}

// TrustStep is what the user must do before the harness runs new hooks, or "".
func (h Harness) TrustStep(scope Scope) string {
	switch scope {
	case Project:
		return h.setup().trustProject
	case User, Plugin:
		return h.setup().trustUser
	}
	return ""
}

// Trusts reports whether the user has taken the TrustStep.
func (h Harness) Trusts(site Site) (bool, error) { return h.setup().trusts(h, site) }

// MissingGrant says how to open the mailbox to the harness's sandbox, or "" when it is open.
func (h Harness) MissingGrant(site Site) string { return h.setup().grant.missing(h, site) }

// InitCommand is the command that wires the harness.
func (h Harness) InitCommand(scope Scope) string { return scope.InitCommand() + " --adapter " + h.Name }

// grantCommand is InitCommand for a scope in which init would add the grant.
func (h Harness) grantCommand(site Site) string {
	inProject := slices.ContainsFunc(h.Inspect(site), func(w Wiring) bool { return w.Scope == Project })
	if inProject && h.MayGrantInProject(site) {
		return h.InitCommand(Project)
	}
	return h.InitCommand(User)
}

// MayGrantInProject is false where the grant, which names a path of this machine, would go into a file that is meant to be committed.
func (h Harness) MayGrantInProject(site Site) bool {
	s := h.setup()
	grant := s.grant.edit(h, site, Project)
	content, _ := settings.Read(grant.Path) // init reports a file that it cannot read
	rest, _ := grant.Undo(content)
	if s.localFile != "" || !rest.Exists {
		return !site.Tracked(grant.Path)
	}
	return !site.Shared(grant.Path)
}
