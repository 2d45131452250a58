package harness

import (
	_ "embed"
	"path/filepath"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

const piName = "pi"

// piExtension sends pi's events in Claude Code's dialect.
//
//go:embed pi.js
var piExtension string

func pi() Harness {
	return Harness{
		Name: piName, Title: "pi", Batches: true,
		decode: func(payload object) (Call, error) {
			c, err := decodeClaudeStyle(payload, "bash")
			c.Exit, c.NoRewrite = payload.integer("exit"), true // other extensions may be judging the same text
			return c, err
		},
		encode: encodeForScript, progress: progressForScript, read: readAsScript,
		conversationVariables: []string{"PI_SESSION_ID"},
		sample:                func(command, dir string) object { return sampleCall("PreToolUse", "bash", command, dir) },
		setup: func() setup {
			return setup{
				// No programs: too many others are called pi.
				userDir: ".pi/agent", dirVariable: "PI_CODING_AGENT_DIR",
				projectDir: ".pi", file: "extensions/tollrun.js", script: scriptWith(piName, piExtension),
				trusts:       piTrusts,
				trustProject: "Start pi here and trust the project for good. pi loads a project's extensions only then.",
			}
		},
	}
}

// piTrusts takes the decision that was saved for the nearest directory, or else the default.
func piTrusts(h Harness, site Site) (bool, error) {
	decisions, err := settings.ReadJSON(filepath.Join(h.Dir(site, User), "trust.json"))
	if err != nil {
		return false, err
	}
	root, err := filepath.EvalSymlinks(site.Root)
	if err != nil {
		return false, err
	}
	for _, dir := range ancestors(root) {
		if decision := decisions.Scalar(dir); decision == "true" || decision == "false" {
			return decision == "true", nil
		}
	}
	own, err := settings.ReadJSON(filepath.Join(h.Dir(site, User), "settings.json"))
	return err == nil && own.Scalar("defaultProjectTrust") == "always", err
}
