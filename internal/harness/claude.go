package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

const (
	claudeName     = "claude-code"
	claudeVariable = "CLAUDE_CODE_SESSION_ID"
	// claudeShells are the tools that run commands. Monitor must be named: under
	// the matcher "Bash" alone, its calls look like those of Bash in the foreground.
	claudeShells = "Bash|PowerShell|Monitor"
)

// longestTimeout is the most that Claude Code allows a command by default.
const longestTimeout = 10 * time.Minute

func claude() Harness {
	return Harness{
		Name: claudeName, Title: "Claude Code", Sandboxed: true,
		decode:                decodeClaude,
		encode:                encodeClaude,
		restrictions:          claudeRestrictions,
		conversationVariables: []string{claudeVariable},
		sample: func(command, dir string) object {
			return sampleCall("PreToolUse", "Bash", command, dir).with("permission_mode", text("default"))
		},
		read: func(reply object, exit int) Reading {
			return readClaudeStyle(reply, exit, reply.object("hookSpecificOutput").object("updatedInput"))
		},
		setup: claudeSetup,
	}
}

func claudeSetup() setup {
	return setup{
		programs: []string{"claude"},
		userDir:  ".claude", dirVariable: "CLAUDE_CONFIG_DIR", projectDir: ".claude", file: "settings.json", localFile: "settings.local.json",
		events: []hookEvent{
			{name: "SessionStart"},
			{name: "PreToolUse", matcher: claudeShells, waits: true, status: waitingStatus},
			{name: "PostToolUse", matcher: claudeShells},
			{name: "PostToolUseFailure", matcher: claudeShells},
			// At Stop the model is shown the status, or else the whole hook line.
			{name: "Stop", status: "tollrun"},
			{name: "SessionEnd"},
		},
		grouped: true, typed: true, commandKey: "command", timeoutKey: "timeout", timeoutUnit: time.Second, statusKey: "statusMessage",
		warning: systemMessage, rejectsComments: true, offSwitch: []string{"disableAllHooks", "true"},
		grant:     claudeGrant{},
		elsewhere: claudeElsewhere,
	}
}

func sentByClaude(payload object) bool {
	session := os.Getenv(claudeVariable)
	return payload.has("prompt_id") && !payload.has("turn_id") && !payload.has("timestamp") || session != "" && session == payload.text("session_id")
}

func decodeClaude(payload object) (Call, error) {
	// Cursor and Copilot load Claude Code's settings too. A rewrite there would
	// hide a command from their rules, so it is left to their own adapters.
	if payload.has("cursor_version") || payload.has("conversation_id") {
		c, err := decodeCursor(payload)
		c.Harness, c.NoRewrite = cursorName, true
		return c, err
	}
	if payload.has("timestamp") && !payload.has("tool_use_id") && !payload.has("prompt_id") {
		c, err := decodeCopilotAsClaude(payload)
		c.Harness, c.NoRewrite = copilotName, true
		return c, err
	}

	tool := payload.text("tool_name")
	c, err := decodeClaudeStyle(payload, "Bash", "PowerShell", "Monitor")
	c.Project = os.Getenv("CLAUDE_PROJECT_DIR")
	c.Background = tool == "Monitor" || c.input.fields.flag("run_in_background")
	// Under dontAsk a rewritten command matches no allow rule, and is refused.
	c.NoRewrite = tool != "Bash" || payload.text("permission_mode") == "dontAsk"
	switch {
	case tool == "Monitor" && err != nil: // it watches something other than a command
		c.Event, err = OtherEvent, nil
	case tool == "PowerShell":
		c.Script = fromPowerShell(c.Text)
	}
	if c.Event == AfterCommand && !c.Background {
		c.Exit = claudeExit(payload)
	}
	c.Timeout, c.queuedTimeout = claudeTimeouts(c)
	return c, err
}

func claudeTimeouts(c Call) (effective, queued time.Duration) {
	asked := c.input.fields.milliseconds("timeout")
	if c.Background {
		return cmp.Or(asked, longestTimeout), 0 // here it is the command's lifetime
	}
	usual := cmp.Or(parseMilliseconds(os.Getenv("BASH_DEFAULT_TIMEOUT_MS")), 2*time.Minute)
	most := max(usual, cmp.Or(parseMilliseconds(os.Getenv("BASH_MAX_TIMEOUT_MS")), longestTimeout))
	queued = max(cmp.Or(asked, usual), longestTimeout)
	return min(queued, most), queued
}

func claudeExit(payload object) *int {
	if rest, failed := strings.CutPrefix(payload.text("error"), "Exit code "); failed {
		return leadingNumber(rest)
	}
	// A call also counts as a success when it was moved to the background, or when grep found nothing.
	response := payload.object("tool_response")
	if response == nil || response.has("backgroundTaskId") || response.has("returnCodeInterpretation") || response.flag("interrupted") {
		return nil
	}
	return new(0)
}

func encodeClaude(c Call, a Answer) []byte {
	if c.Harness == cursorName {
		return encodeCursor(c, a)
	}
	// No decision goes with a rewrite: "allow" would override the user's rules.
	return encodeClaudeStyle(c, a, object{"updatedInput": a.Input})
}

// claudeElsewhere finds the plugin and an administrator's hooks.
func claudeElsewhere(h Harness, site Site) (found []Wiring) {
	for _, path := range claudeManagedFiles(places{getenv: site.Getenv}) {
		if doc, err := settings.ReadJSON(path); err == nil && len(h.handlers(doc)) > 0 {
			found = append(found, Wiring{Scope: Managed, Path: path})
		}
	}
	// The narrowest file that mentions the plugin decides.
	for _, file := range slices.Backward(h.files(site)) {
		if doc, err := settings.ReadJSON(file.path); err == nil && doc.Has("enabledPlugins", pluginID) {
			if doc.Scalar("enabledPlugins", pluginID) == "true" {
				found = append(found, Wiring{Scope: Plugin, Path: file.path})
			}
			break
		}
	}
	return found
}

type claudeGrant struct{}

var allowWrite = []string{"sandbox", "filesystem", "allowWrite"}

func (claudeGrant) edit(h Harness, site Site, scope Scope) settings.Edit {
	path := h.Path(site, scope)
	if scope == Project {
		path = filepath.Join(h.Dir(site, scope), h.setup().localFile)
	}
	return settings.Edit{
		Path: path, What: "Claude Code sandbox grant",
		Do: settings.Through(settings.ParseJSON, func(doc *settings.JSON) error {
			if slices.Contains(doc.Strings(allowWrite...), site.Mailbox) {
				return nil
			}
			return doc.Append(allowWrite, settings.QuoteJSON(site.Mailbox))
		}),
		Undo: settings.Through(settings.ParseJSON, func(doc *settings.JSON) error {
			i := slices.Index(doc.Strings(allowWrite...), site.Mailbox)
			return doc.Remove(slices.Concat(allowWrite, []string{strconv.Itoa(i)})...)
		}),
	}
}

// Claude Code joins the lists of all its settings files.
func (claudeGrant) missing(h Harness, site Site) string {
	for _, file := range h.files(site) {
		if doc, err := settings.ReadJSON(file.path); err == nil && slices.Contains(doc.Strings(allowWrite...), site.Mailbox) {
			return ""
		}
	}
	return h.grantCommand(site)
}
