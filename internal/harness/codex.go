package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

const (
	codexName = "codex"
	// codexSystemDir holds the settings that an administrator manages.
	codexSystemDir = "/etc/codex"
)

func codex() Harness {
	return Harness{
		Name: codexName, Title: "Codex", Sandboxed: true,
		decode:                decodeCodex,
		encode:                encodeCodex,
		restrictions:          codexRestrictions,
		conversationVariables: []string{"CODEX_SESSION_ID", "CODEX_THREAD_ID"},
		callVariable:          "CODEX_TOOL_CALL_ID",
		sample: func(command, dir string) object {
			return sampleCall("PreToolUse", "Bash", command, dir).with("turn_id", text(randomID()))
		},
		read:  readCodex,
		setup: codexSetup,
	}
}

func codexSetup() setup {
	return setup{
		programs: []string{"codex"},
		userDir:  ".codex", dirVariable: "CODEX_HOME", projectDir: ".codex", file: "hooks.json",
		events: []hookEvent{
			{name: "SessionStart"},
			{name: "PreToolUse", matcher: "Bash", waits: true, status: waitingStatus},
			{name: "PostToolUse", matcher: "Bash"},
			{name: "Stop"},
			{name: "SessionEnd", limit: 3 * time.Second},
		},
		grouped: true, typed: true, commandKey: "command", timeoutKey: "timeout", timeoutUnit: time.Second, statusKey: "statusMessage",
		warning: systemMessage, rejectsComments: true, rejectsMark: true,
		grant:        codexGrant{},
		elsewhere:    codexElsewhere,
		trusts:       codexTrusts,
		trustProject: `Start codex here, trust the project, and accept the hooks at "Hooks need review". Until then Codex skips them silently.`,
		trustUser:    `Start codex and accept the hooks at "Hooks need review". Until then Codex skips them silently.`,
	}
}

// codexRestrictions counts every file of rules, since those are programs. Even an allow rule
// would be lost to a prefix: it runs a command outside the sandbox.
func codexRestrictions(at places) Restrictions {
	system := at.root + codexSystemDir
	dirs := append(at.inProject(".codex/rules"), filepath.Join(at.userDir("CODEX_HOME", ".codex"), "rules"), filepath.Join(system, "rules"))
	required := []string{filepath.Join(system, "requirements.toml")}
	return Restrictions{Commands: cmp.Or(firstWith(filesIn(dirs, "*.rules")), firstWith(required, "prefix_rules"))}
}

// codexElsewhere finds the plugin and an administrator's hooks.
func codexElsewhere(h Harness, site Site) (found []Wiring) {
	managed := filepath.Join(codexSystemDir, "requirements.toml")
	if content, _ := settings.Read(managed); slices.ContainsFunc(strings.Split(content.Text, "\n"), h.calls) {
		found = append(found, Wiring{Scope: Managed, Path: managed})
	}
	if codexConfig(h, site, User).Scalar("plugins", pluginID, "enabled") == "true" {
		found = append(found, Wiring{Scope: Plugin, Path: codexConfigPath(h, site, User)})
	}
	return found
}

func decodeCodex(payload object) (Call, error) {
	c, err := decodeClaudeStyle(payload, "Bash", "shell", "shell_command", "local_shell", "exec_command", "unified_exec", "container.exec")
	c.Project, _ = os.Getwd() // Codex starts hooks there; the payload has only the call's directory
	c.Dir = within(c.Dir, c.input.fields.text("workdir"))
	c.Timeout = c.input.fields.milliseconds("timeout_ms")
	c.MovedOn = c.Event == BeforeCommand // Codex runs no hook when a call yields
	return c, err
}

func encodeCodex(c Call, a Answer) []byte {
	// Codex takes a rewrite only beside "allow", which skips neither its sandbox nor its approvals.
	specific := object{}
	if a.Input != nil {
		specific["permissionDecision"], specific["updatedInput"] = text("allow"), a.Input
	}
	return encodeClaudeStyle(c, a, specific)
}

// readCodex is strict as Codex is: it drops a reply that it dislikes, even a denial.
func readCodex(reply object, exit int) Reading {
	specific := reply.object("hookSpecificOutput")
	decision, updated := specific.text("permissionDecision"), specific.object("updatedInput")
	valid := decision != "ask" && (decision == "allow") == (updated != nil) &&
		hasOnly(reply, "continue", "decision", "hookSpecificOutput", "reason", "stopReason", "suppressOutput", "systemMessage") &&
		hasOnly(specific, "additionalContext", "hookEventName", "permissionDecision", "permissionDecisionReason", "updatedInput")
	if !valid {
		return Reading{Runs: exit != exitBlock}
	}
	return readClaudeStyle(reply, exit, updated)
}

func hasOnly(o object, known ...string) bool {
	for key := range o {
		if !slices.Contains(known, key) {
			return false
		}
	}
	return true
}
