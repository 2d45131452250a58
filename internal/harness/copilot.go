package harness

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

const copilotName = "copilot"

func copilot() Harness {
	return Harness{
		Name: copilotName, Title: "Copilot CLI",
		decode:                decodeCopilot,
		encode:                encodeCopilot,
		progress:              copilotProgress,
		conversationVariables: []string{"COPILOT_AGENT_SESSION_ID"},
		sample: func(command, dir string) object {
			return object{
				"sessionId": text(sampleSession),
				"cwd":       text(dir),
				"toolName":  text("bash"),
				"toolArgs":  object{"command": quoted(command)}.json(),
			}
		},
		read:  readCopilot,
		setup: copilotSetup,
	}
}

func copilotSetup() setup {
	return setup{
		programs: []string{"copilot"},
		userDir:  ".copilot", dirVariable: "COPILOT_HOME", projectDir: ".github", sharesProjectDir: true, file: "hooks/tollrun.json",
		events: []hookEvent{
			{name: "sessionStart"},
			{name: "preToolUse", waits: true},
			{name: "postToolUse"},
			{name: "postToolUseFailure"},
			{name: "agentStop"},
			{name: "sessionEnd"},
		},
		version: true, typed: true, commandKey: "bash", timeoutKey: "timeoutSec", timeoutUnit: time.Second,
		warning: `{"type":"progress","message":"%s"}`, offSwitch: []string{"disableAllHooks", "true"},
		trusts:       copilotTrusts,
		trustProject: "Start copilot here and trust the folder for good. Copilot CLI runs a project's hooks only then.",
	}
}

func copilotTrusts(h Harness, site Site) (bool, error) {
	state, err := settings.ReadJSON(filepath.Join(h.Dir(site, User), "config.json"))
	if err != nil {
		return false, err
	}
	folders := slices.Concat(state.Strings("trustedFolders"), state.Strings("trusted_folders"))
	return slices.ContainsFunc(folders, site.liesIn), nil
}

func decodeCopilot(payload object) (Call, error) {
	// Events registered with a capital letter come, and are answered, in Claude Code's dialect.
	if payload.has("hook_event_name") {
		return decodeCopilotAsClaude(payload)
	}
	c := Call{Session: payload.text("sessionId"), Dir: payload.text("cwd"), Resumed: payload.flag("stop_hook_active")}
	// The others do not name their event.
	switch {
	case payload.has("toolResult"), payload.has("toolName") && payload.has("error"):
		c.Event = AfterCommand
	case payload.has("toolName"):
		c.Event = BeforeCommand
	case payload.has("stopReason"):
		c.Event = TurnEnd
	case payload.has("reason"):
		c.Event = SessionEnd
	case payload.has("source"):
		c.Event = SessionStart
	case c.Session == "":
		return c, errors.New("it names no tool and no session")
	}
	arguments := payload.embedded("toolArgs")
	c.Background = copilotBackground(arguments)
	c.Exit = numberAfter(payload.object("toolResult").text("textResultForLlm"), " completed with exit code ")
	c, err := c.withTool(payload.text("toolName"), arguments, "bash", "powershell")
	if payload.text("toolName") == "powershell" {
		c.Script, c.NoRewrite = fromPowerShell(c.Text), true
	}
	return c, err
}

func decodeCopilotAsClaude(payload object) (Call, error) {
	c, err := decodeClaudeStyle(payload, "Bash", "bash")
	c.Background = copilotBackground(c.input.fields)
	return c, err
}

func copilotBackground(arguments object) bool {
	return arguments.text("mode") == "async" || arguments.flag("detach")
}

func copilotProgress(_ Call, line string) []byte {
	return object{"type": text("progress"), "message": text(line)}.line()
}

func encodeCopilot(c Call, a Answer) []byte {
	if c.eventName != "" {
		return encodeClaudeStyle(c, a, object{"updatedInput": a.Input})
	}
	var progress []byte
	if a.Warning != "" {
		progress = copilotProgress(c, a.Warning)
	}
	reply := object{"modifiedArgs": a.Input}
	switch {
	case a.Denial != "":
		reply["permissionDecision"], reply["permissionDecisionReason"] = text("deny"), text(a.Denial)
	case c.Event == TurnEnd && a.Context != "":
		reply["decision"], reply["reason"] = text("block"), text(a.Context)
	default:
		reply["additionalContext"] = text(a.Context)
	}
	return append(progress, reply.line()...)
}

func readCopilot(reply object, exit int) Reading {
	return Reading{
		Runs:       exit == 0 && reply.text("permissionDecision") != "deny",
		Command:    reply.object("modifiedArgs").text("command"),
		Reason:     reply.text("permissionDecisionReason"),
		Diagnostic: reply.text("message"),
	}
}
