package harness

import (
	"cmp"
	_ "embed"
	"path/filepath"
	"slices"
)

const openCodeName = "opencode"

//go:embed opencode.js
var openCodePlugin string

func openCode() Harness {
	return Harness{
		Name: openCodeName, Title: "OpenCode",
		decode: decodeOpenCode,
		encode: encodeForScript, progress: progressForScript, read: readAsScript,
		restrictions: openCodeRestrictions,
		// OpenCode has no such variables of its own. The plugin sets these.
		conversationVariables: []string{"TOLLRUN_CONVERSATION"},
		callVariable:          "TOLLRUN_CALL",
		setup: func() setup {
			return setup{
				programs: []string{"opencode"},
				userDir:  ".config/opencode", dirVariable: "XDG_CONFIG_HOME", dirBeneath: "opencode",
				projectDir: ".opencode", file: "plugins/tollrun.js", script: scriptWith(openCodeName, openCodePlugin),
			}
		},
		sample: func(command, dir string) object {
			return object{
				"directory": text(dir),
				"input":     object{"tool": text("bash"), "sessionID": text(sampleSession), "callID": text(randomID())}.json(),
				"output":    object{"args": object{"command": quoted(command)}.json()}.json(),
			}
		},
	}
}

// openCodeRestrictions also reads the files of agents, whose front matter can hold rules. A directory among them counts unread.
func openCodeRestrictions(at places) Restrictions {
	dirs := slices.Concat(at.inProject(".opencode"), at.systemDirs("opencode", "opencode"),
		[]string{filepath.Join(at.userDir("XDG_CONFIG_HOME", ".config"), "opencode"), filepath.Join(at.getenv("HOME"), ".opencode"), at.getenv("OPENCODE_CONFIG_DIR")})
	configs := slices.Concat(at.inProject("opencode.json"), at.inProject("opencode.jsonc"), filesIn(dirs, "opencode.json", "opencode.jsonc", "config.json"))
	return Restrictions{Commands: cmp.Or(firstWith(configs, `"deny"`, `"ask"`), firstWith(filesIn(dirs, "agent/*", "agents/*", "mode/*", "modes/*"), "permission"))}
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
