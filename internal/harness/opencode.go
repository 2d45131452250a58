package harness

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const openCodeName = "opencode"

//go:embed opencode.js
var openCodeSource string

// openCodePlugin returns the plugin through which OpenCode calls the hook.
func openCodePlugin(program string) string {
	return strings.NewReplacer(
		`bin = "tollrun"`, "bin = "+string(quoted(program)),
		`wait = "WAIT"`, "wait = "+strconv.Quote(waitFlag),
		"timeout = 0", "timeout = "+strconv.FormatInt(waitTimeout.Milliseconds(), 10),
	).Replace(openCodeSource)
}

func openCode() Harness {
	return Harness{
		Name: openCodeName, Title: "OpenCode",
		decode: decodeOpenCode,
		encode: func(_ Call, a Answer) []byte {
			return object{"deny": text(a.Denial), "args": a.Input, "context": text(a.Context), "warning": text(a.Warning)}.line()
		},
		progress: func(_ Call, line string) []byte { return object{"progress": text(line)}.line() },
		restrictions: func(at places) Restrictions {
			dirs := slices.Concat(at.inProject(""), at.inProject(".opencode"), []string{filepath.Join(at.userDir("XDG_CONFIG_HOME", ".config"), "opencode")})
			var files []string
			for _, dir := range dirs {
				files = append(files, filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc"))
			}
			return Restrictions{Commands: firstWith(files, `"deny"`, `"ask"`)}
		},
		// OpenCode has no such variables of its own. The plugin sets these.
		conversationVariables: []string{"TOLLRUN_CONVERSATION"},
		callVariable:          "TOLLRUN_CALL",
		setup: func() setup {
			return setup{
				programs: []string{"opencode"},
				userDir:  ".config/opencode", dirVariable: "XDG_CONFIG_HOME", dirBeneath: "opencode",
				projectDir: ".opencode", file: "plugins/tollrun.js", script: openCodePlugin,
			}
		},
		sample: func(command, dir string) object {
			return object{
				"directory": text(dir),
				"input":     object{"tool": text("bash"), "sessionID": text(sampleSession), "callID": text(randomID())}.json(),
				"output":    object{"args": object{"command": quoted(command)}.json()}.json(),
			}
		},
		read: func(reply object, exit int) Reading {
			if exit != 0 {
				return Reading{Runs: true}
			}
			return Reading{
				Runs:       reply.text("deny") == "",
				Command:    reply.object("args").text("command"),
				Reason:     reply.text("deny"),
				Diagnostic: reply.text("warning"),
			}
		},
	}
}

// decodeOpenCode reads the arguments of OpenCode's own hooks, as the plugin passes them on.
func decodeOpenCode(payload object) (Call, error) {
	in := payload.object("input")
	c := Call{Event: BeforeCommand, Session: in.text("sessionID"), rawID: in.text("callID"), Dir: payload.text("directory")}
	arguments := payload.object("output").object("args")
	c.Project = c.Dir
	switch {
	case payload.flag("started"):
		c.Event = SessionStart
	case in.has("args"):
		c.Event, arguments, c.Exit = AfterCommand, in.object("args"), payload.integer("exit")
	}
	// OpenCode kills a command at its timeout.
	c.Timeout = max(arguments.milliseconds("timeout"), longestTimeout)
	c.queuedTimeout = c.Timeout
	c.Dir = within(c.Dir, arguments.text("workdir"))
	return c.withTool(in.text("tool"), arguments, "bash")
}
