package setup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/config"
)

// Harness says where one coding-agent program keeps its hooks, and how it spells them.
type Harness struct {
	Name  string // of its adapter
	Title string

	programs []string // one on PATH shows that it is installed
	// The user's settings are in $dirVariable/dirBeneath if that is set, else in ~/userDir.
	userDir, dirVariable, dirBeneath string
	projectDir                       string
	file                             string // in either directory
	localFile                        string // in projectDir; read too, but never written
	// sharesProjectDir is set when projectDir is no sign that this harness is used.
	sharesProjectDir bool

	events  []event // none for a harness that takes a plugin instead
	grouped bool    // handlers stand in groups, and the group has the matcher
	version bool    // the file needs "version": 1
	// Names of a handler's members. typed handlers say "type": "command".
	commandKey, timeoutKey string
	typed                  bool
	warning                string // the reply that shows a message, %s, and blocks nothing
	// quotesLineAt is an event at which the model is shown the handler's name. Without one it gets the line, warning and all.
	quotesLineAt string

	// What makes the harness skip its whole file.
	rejectsComments, rejectsMark bool
	offSwitch                    []string // a setting that turns all hooks off, then the value that does

	grant grant
	// What only the user can do, after a project's hooks or the user's own are wired.
	trustProject, trustUser string
}

type event struct {
	name, matcher string
	timeout       int // in the harness's unit; above the hook's own limit where the harness allows
}

const systemMessage = `{"systemMessage":"%s"}`

// Harnesses lists every harness that can be wired.
func Harnesses() []Harness {
	return []Harness{{
		Name: "claude-code", Title: "Claude Code", programs: []string{"claude"},
		userDir: ".claude", dirVariable: "CLAUDE_CONFIG_DIR", projectDir: ".claude", file: "settings.json", localFile: "settings.local.json",
		events: []event{
			{"SessionStart", "", 10}, {"PreToolUse", "Bash", 10}, {"PermissionRequest", "Bash", 10},
			{"PostToolUse", "Bash", 10}, {"PostToolUseFailure", "Bash", 10}, {"Stop", "", 10}, {"SessionEnd", "", 10},
		},
		grouped: true, typed: true, commandKey: "command", timeoutKey: "timeout", warning: systemMessage, quotesLineAt: "Stop",
		rejectsComments: true, offSwitch: []string{"disableAllHooks", "true"},
		grant: claudeGrant{},
	}, {
		Name: "codex", Title: "Codex", programs: []string{"codex"},
		userDir: ".codex", dirVariable: "CODEX_HOME", projectDir: ".codex", file: "hooks.json",
		events: []event{
			{"SessionStart", "", 10}, {"PreToolUse", "Bash", 10}, {"PostToolUse", "Bash", 10}, {"Stop", "", 10}, {"SessionEnd", "", 3},
		},
		grouped: true, typed: true, commandKey: "command", timeoutKey: "timeout", warning: systemMessage,
		rejectsComments: true, rejectsMark: true,
		grant:        codexGrant{},
		trustProject: `Start codex here, trust the project, and accept the hooks at "Hooks need review". Until then Codex skips them silently.`,
		trustUser:    `Start codex and accept the hooks at "Hooks need review". Until then Codex skips them silently.`,
	}, {
		Name: "cursor", Title: "Cursor", programs: []string{"cursor", "cursor-agent"},
		userDir: ".cursor", projectDir: ".cursor", file: "hooks.json",
		events: []event{
			{"sessionStart", "", 10}, {"preToolUse", "Shell", 10}, {"postToolUse", "Shell", 10}, {"stop", "", 10}, {"sessionEnd", "", 10},
		},
		version: true, commandKey: "command", timeoutKey: "timeout", warning: `{"user_message":"%s"}`,
	}, {
		Name: "opencode", Title: "OpenCode", programs: []string{"opencode"},
		userDir: ".config/opencode", dirVariable: "XDG_CONFIG_HOME", dirBeneath: "opencode",
		projectDir: ".opencode", file: "plugins/tollrun.js",
	}, {
		Name: "gemini", Title: "Gemini CLI", programs: []string{"gemini"},
		userDir: ".gemini", dirVariable: "GEMINI_CLI_HOME", dirBeneath: ".gemini", projectDir: ".gemini", file: "settings.json",
		events: []event{
			{"SessionStart", "", 10_000}, {"BeforeTool", "run_shell_command", 10_000}, {"AfterTool", "run_shell_command", 10_000},
			{"AfterAgent", "", 10_000}, {"SessionEnd", "", 10_000},
		},
		grouped: true, typed: true, commandKey: "command", timeoutKey: "timeout", warning: systemMessage,
		offSwitch:    []string{"hooksConfig", "enabled", "false"},
		trustProject: "Start gemini here and trust the folder. Gemini CLI runs a project's hooks only then.",
	}, {
		Name: "copilot", Title: "Copilot CLI", programs: []string{"copilot"},
		userDir: ".copilot", dirVariable: "COPILOT_HOME", projectDir: ".github", sharesProjectDir: true, file: "hooks/tollrun.json",
		events: []event{
			{"sessionStart", "", 10}, {"preToolUse", "", 10}, {"postToolUse", "", 10}, {"agentStop", "", 10}, {"sessionEnd", "", 10},
		},
		version: true, typed: true, commandKey: "bash", timeoutKey: "timeoutSec", warning: `{"type":"progress","message":"%s"}`,
		offSwitch:    []string{"disableAllHooks", "true"},
		trustProject: "Start copilot here and trust the folder for good. Copilot CLI runs a project's hooks only then.",
	}}
}

// Named returns the harnesses in names, each once and in the table's order.
func Named(names []string) ([]Harness, error) {
	for _, name := range names {
		if !slices.Contains(config.Adapters(), name) {
			return nil, fmt.Errorf("no adapter is named %q: choose from %s", name, strings.Join(config.Adapters(), ", "))
		}
	}
	return slices.DeleteFunc(Harnesses(), func(h Harness) bool { return !slices.Contains(names, h.Name) }), nil
}

// Installed reports whether the harness is on PATH or has left settings.
// The second finds editor extensions, which bring their own copy.
func (h Harness) Installed(site Site) bool {
	return h.Program() != "" || isDir(h.Dir(site, User)) || !h.sharesProjectDir && isDir(h.Dir(site, Project))
}

// Program is the path of the harness's executable, or "".
func (h Harness) Program() string {
	for _, name := range h.programs {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// Dir is the directory of the harness's settings.
func (h Harness) Dir(site Site, scope Scope) string {
	if scope == Project {
		return filepath.Join(site.Root, h.projectDir)
	}
	if dir := site.Getenv(h.dirVariable); dir != "" {
		return filepath.Join(dir, h.dirBeneath)
	}
	return filepath.Join(site.Home, h.userDir)
}

func (h Harness) path(site Site, scope Scope) string {
	return filepath.Join(h.Dir(site, scope), h.file)
}

// TrustStep is what the user must do before the harness runs new hooks, or "".
func (h Harness) TrustStep(scope Scope) string {
	if scope == User {
		return h.trustUser
	}
	return h.trustProject
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
