package harness

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"
)

const cursorName = "cursor"

func cursor() Harness {
	return Harness{
		Name: cursorName, Title: "Cursor",
		decode: decodeCursor,
		encode: encodeCursor,
		restrictions: func(at places) Restrictions {
			own := []string{at.userDir("CURSOR_CONFIG_DIR", ".cursor"), filepath.Join(at.userDir("XDG_CONFIG_HOME", ".config"), "cursor")}
			return Restrictions{Commands: firstWith(append(at.inProject(".cursor/cli.json"), filesIn(own, "cli-config.json")...), "Shell(")}
		},
		conversationVariables: []string{"CURSOR_CONVERSATION_ID"},
		sample: func(command, dir string) object {
			payload := sampleCall("preToolUse", "Shell", command, dir)
			delete(payload, "session_id")
			return payload.with("conversation_id", text(sampleSession))
		},
		read:  readCursor,
		setup: cursorSetup,
	}
}

func cursorSetup() setup {
	return setup{
		programs: []string{"cursor", "cursor-agent"},
		userDir:  ".cursor", projectDir: ".cursor", file: "hooks.json",
		events: []hookEvent{
			{name: "sessionStart"},
			{name: "preToolUse", matcher: "Shell", waits: true},
			{name: "postToolUse", matcher: "Shell"},
			{name: "postToolUseFailure", matcher: "Shell"},
			{name: "stop"},
			{name: "sessionEnd"},
		},
		version: true, commandKey: "command", timeoutKey: "timeout", timeoutUnit: time.Second,
		warning: `{"user_message":"%[1]s","additional_context":"%[1]s"}`, silence: "{}",
	}
}

func decodeCursor(payload object) (Call, error) {
	c := Call{
		Session: payload.text("conversation_id"),
		rawID:   payload.text("tool_use_id"),
		Resumed: field[float64](payload, "loop_count") > 0,
	}
	if roots := field[[]string](payload, "workspace_roots"); len(roots) > 0 {
		c.Project = roots[0]
	}
	tool, fields := payload.text("tool_name"), payload.object("tool_input")
	switch name := payload.text("hook_event_name"); name {
	case "beforeShellExecution": // has the command at the top, and takes no rewrite
		c.Event, c.NoRewrite, tool, fields = BeforeCommand, true, "Shell", payload
	default:
		first := min(1, len(name))
		c.Event = claudeStyleEvent(strings.ToUpper(name[:first]) + name[first:])
	}
	// The payload's cwd repeats the call's own, which may be relative or empty.
	c.Dir = within(c.Project, cmp.Or(fields.text("cwd"), payload.text("cwd")))
	c.Dir = within(c.Dir, fields.text("working_directory"))
	// The input's timeout is no limit: a command that reaches it may go on in the background.
	if c.Event == AfterCommand {
		c.Exit = payload.embedded("tool_output").integer("exitCode")
	}
	return c.withTool(tool, fields, "Shell")
}

func encodeCursor(c Call, a Answer) []byte {
	reply := object{"user_message": text(cmp.Or(a.Denial, a.Warning))}
	switch {
	case a.Denial != "":
		reply["permission"], reply["agent_message"] = text("deny"), text(a.Denial)
	case c.Event == TurnEnd:
		reply["followup_message"] = text(a.Context)
	default:
		// Cursor shows user_message only with a denial, so the model has to pass a warning on.
		reply["additional_context"] = text(strings.TrimSpace(a.Warning + "\n" + a.Context))
	}
	if a.Input != nil {
		reply["permission"], reply["updated_input"] = text("allow"), a.Input
	}
	if line := reply.line(); line != nil {
		return line
	}
	return []byte("{}\n") // Cursor blocks on output that is not JSON
}

func readCursor(reply object, exit int) Reading {
	if exit != 0 || reply == nil {
		return Reading{Runs: exit != 0 && exit != exitBlock}
	}
	if reply.text("permission") == "deny" {
		return Reading{Reason: reply.text("agent_message")}
	}
	reading := Reading{Runs: true, Command: reply.object("updated_input").text("command")}
	if warning := reply.text("user_message"); strings.Contains(reply.text("additional_context"), warning) {
		reading.Diagnostic = warning
	}
	return reading
}
