package harness

import (
	"os"
	"time"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

const (
	qwenName = "qwen"
	// qwenShells are the tools that run commands.
	qwenShells = "^(run_shell_command|monitor)$"
)

func qwen() Harness {
	return Harness{
		Name: qwenName, Title: "Qwen Code", DropsEarlyContext: true,
		decode:                decodeQwen,
		encode:                func(c Call, a Answer) []byte { return encodeClaudeStyle(c, a, object{}) },
		conversationVariables: []string{"QWEN_CODE_SESSION_ID"},
		sample:                func(command, dir string) object { return sampleCall("PreToolUse", "run_shell_command", command, dir) },
		read:                  func(reply object, exit int) Reading { return readClaudeStyle(reply, exit, nil) },
		setup:                 qwenSetup,
	}
}

func qwenSetup() setup {
	return setup{
		programs: []string{"qwen"},
		userDir:  ".qwen", dirVariable: "QWEN_HOME", projectDir: ".qwen", file: "settings.json",
		events: []hookEvent{
			{name: "SessionStart"},
			{name: "PreToolUse", matcher: qwenShells, waits: true, status: waitingStatus},
			{name: "PostToolUse", matcher: qwenShells},
			{name: "PostToolUseFailure", matcher: qwenShells},
			{name: "Stop"},
			{name: "SessionEnd"},
		},
		// It reads a timeout of 1000 or more as milliseconds, so the longest wait cannot be given in seconds.
		grouped: true, typed: true, commandKey: "command", timeoutKey: "timeout", timeoutUnit: time.Millisecond, statusKey: "statusMessage",
		warning: systemMessage, offSwitch: []string{"disableAllHooks", "true"},
		trusts:       qwenTrusts,
		trustProject: "If you have turned folder trust on, start qwen here and trust the folder. Qwen Code runs a project's hooks only then.",
	}
}

func qwenTrusts(h Harness, site Site) (bool, error) {
	own, err := settings.ReadJSON(h.Path(site, User))
	if err != nil || own.Scalar("security", "folderTrust", "enabled") != "true" {
		return err == nil, err
	}
	return inTrustedFolder(h, site)
}

func decodeQwen(payload object) (Call, error) {
	c, err := decodeClaudeStyle(payload, "run_shell_command", "monitor")
	c.Dir, c.Project = within(c.Dir, c.input.fields.text("directory")), os.Getenv("QWEN_PROJECT_DIR")
	c.Background = payload.text("tool_name") == "monitor" || c.input.fields.flag("is_background")
	c.NoRewrite = true // its permission rules are not looked for
	if c.Event == AfterCommand && !c.Background {
		c.Exit = numberAfter(payload.object("tool_response").text("llmContent")+payload.text("error"), "\nExit Code: ")
	}
	return c, err
}
