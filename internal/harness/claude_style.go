package harness

// This file is the dialect that Claude Code began and Codex and Gemini follow.

func claudeStyleEvent(name string) Event {
	switch name {
	case "SessionStart":
		return SessionStart
	case "PreToolUse", "BeforeTool", "":
		return BeforeCommand
	case "PostToolUse", "PostToolUseFailure", "AfterTool":
		return AfterCommand
	case "Stop", "AfterAgent":
		return TurnEnd
	case "SessionEnd":
		return SessionEnd
	}
	return OtherEvent
}

func decodeClaudeStyle(payload object, shellTools ...string) (Call, error) {
	c := Call{
		eventName: payload.text("hook_event_name"),
		Session:   payload.text("session_id"),
		Subagent:  payload.text("agent_id"),
		rawID:     payload.text("tool_use_id"),
		Dir:       payload.text("cwd"),
		Resumed:   payload.flag("stop_hook_active"),
	}
	c.Event = claudeStyleEvent(c.eventName)
	if c.eventName == "" {
		c.eventName = "PreToolUse"
	}
	return c.withTool(payload.text("tool_name"), payload.object("tool_input"), shellTools...)
}

func encodeClaudeStyle(c Call, a Answer, specific object) []byte {
	reply := object{"systemMessage": text(a.Warning)}
	switch {
	case a.Denial != "":
		specific["permissionDecision"], specific["permissionDecisionReason"] = text("deny"), text(a.Denial)
	case c.Event == TurnEnd && a.Context != "":
		reply["decision"], reply["reason"] = text("block"), text(a.Context)
	case c.Event == SessionStart || c.Event == BeforeCommand || c.Event == AfterCommand:
		specific["additionalContext"] = text(a.Context)
	}
	if specific.json() != nil {
		reply["hookSpecificOutput"] = specific.with("hookEventName", text(c.eventName)).json()
	}
	return reply.line()
}

func sampleCall(event, tool, command, dir string) object {
	return object{
		"hook_event_name": text(event),
		"session_id":      text(sampleSession),
		"tool_use_id":     text(randomID()),
		"cwd":             text(dir),
		"tool_name":       text(tool),
		"tool_input":      object{"command": quoted(command)}.json(),
	}
}

// readClaudeStyle takes updated as the input that the harness accepted, if any.
func readClaudeStyle(reply object, exit int, updated object) Reading {
	specific := reply.object("hookSpecificOutput")
	if exit != 0 || specific != nil && specific.text("hookEventName") != "PreToolUse" {
		return Reading{Runs: exit != exitBlock}
	}
	return Reading{
		Runs:       specific.text("permissionDecision") != "deny",
		Command:    updated.text("command"),
		Reason:     specific.text("permissionDecisionReason"),
		Diagnostic: reply.text("systemMessage"),
	}
}
