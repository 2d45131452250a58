package harness

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

const (
	geminiName = "gemini"
	// geminiSilence is how long Gemini lets a command print nothing before it ends it.
	geminiSilence = 5 * time.Minute
)

func gemini() Harness {
	return Harness{
		Name: geminiName, Title: "Gemini CLI", DropsEarlyContext: true, Batches: true,
		decode:       decodeGemini,
		encode:       encodeGemini,
		restrictions: geminiRestrictions,
		marker:       "GEMINI_CLI_IN_SHELL=1",
		sample: func(command, dir string) object {
			payload := sampleCall("BeforeTool", "run_shell_command", command, dir)
			delete(payload, "tool_use_id")
			return payload
		},
		read:  readGemini,
		setup: geminiSetup,
	}
}

func geminiSetup() setup {
	return setup{
		programs: []string{"gemini"},
		userDir:  ".gemini", dirVariable: "GEMINI_CLI_HOME", dirBeneath: ".gemini", projectDir: ".gemini", file: "settings.json",
		events: []hookEvent{
			{name: "SessionStart"},
			{name: "BeforeTool", matcher: "run_shell_command", waits: true, status: waitingStatus},
			{name: "AfterTool", matcher: "run_shell_command"},
			{name: "AfterAgent"},
			{name: "SessionEnd"},
		},
		grouped: true, typed: true, commandKey: "command", timeoutKey: "timeout", timeoutUnit: time.Millisecond, statusKey: "name",
		warning: systemMessage, offSwitch: []string{"hooksConfig", "enabled", "false"},
		trusts:       geminiTrusts,
		trustProject: "Start gemini here and trust the folder. Gemini CLI runs a project's hooks only then.",
	}
}

func geminiRestrictions(at places) Restrictions {
	dirs := slices.Concat(at.inProject(".gemini"), at.systemDirs("gemini-cli", "GeminiCli"), []string{filepath.Join(at.userDir("GEMINI_CLI_HOME", ""), ".gemini")})
	policies := filesIn(dirs, "policies/*.toml", "extensions/*/policies/*.toml")
	files := filesIn(dirs, "settings.json", "system-defaults.json", "extensions/*/gemini-extension.json")
	return Restrictions{Commands: cmp.Or(firstWith(policies), firstWith(files, "run_shell_command(", "ShellTool(", "olicyPaths"))}
}

func geminiTrusts(h Harness, site Site) (bool, error) {
	own, err := settings.ReadJSON(h.Path(site, User))
	if err != nil {
		return false, err
	}
	if site.Getenv("GEMINI_CLI_TRUST_WORKSPACE") == "true" || own.Scalar("security", "folderTrust", "enabled") == "false" {
		return true, nil
	}
	return inTrustedFolder(h, site)
}

// inTrustedFolder reads the list of folders that Gemini CLI keeps, as Qwen Code does.
func inTrustedFolder(h Harness, site Site) (bool, error) {
	rules, err := settings.ReadJSON(filepath.Join(h.Dir(site, User), "trustedFolders.json"))
	if err != nil {
		return false, err
	}
	longest, trusted := "", false
	for _, folder := range rules.Keys() {
		level, covered := rules.Scalar(folder), folder
		if level == "TRUST_PARENT" {
			covered = filepath.Dir(folder)
		}
		if site.liesIn(covered) && len(folder) > len(longest) {
			longest, trusted = folder, level != "DO_NOT_TRUST"
		}
	}
	return trusted, nil
}

func decodeGemini(payload object) (Call, error) {
	c, err := decodeClaudeStyle(payload, "run_shell_command")
	c.Dir = within(c.Dir, c.input.fields.text("dir_path"))
	c.Project, c.Timeout = os.Getenv("GEMINI_PROJECT_DIR"), geminiSilence
	c.Background = c.input.fields.flag("is_background")
	if c.Event == BeforeCommand {
		c.Interrupted = geminiInterrupt(payload.text("transcript_path"))
	}
	if c.Event == AfterCommand && !c.Background {
		c.Exit = geminiExit(payload.object("tool_response").text("llmContent"))
	}
	return c, err
}

// geminiInterrupt looks for Esc in what is added to the transcript from now on. Gemini
// tells a hook nothing of it, and takes no new prompt until the hook has returned.
func geminiInterrupt(transcript string) func() bool {
	const cancelled = `"type":"info","content":"Request cancelled."` // in a command or its output, the quotes would be escaped
	before, err := os.Stat(transcript)
	if err != nil || !before.Mode().IsRegular() {
		return nil
	}
	return func() bool {
		file, err := os.Open(transcript)
		if err != nil {
			return false
		}
		defer file.Close()
		added, _ := io.ReadAll(io.NewSectionReader(file, before.Size(), settings.MaxSize)) // the next look tries again
		return bytes.Contains(added, []byte(cancelled))
	}
}

// geminiExit reads the report of a command, which has a line for the status only if that is not 0.
func geminiExit(report string) *int {
	if exit := numberAfter(report, "\nExit Code: "); exit != nil {
		return exit
	}
	if strings.Contains(report, "\nProcess Group PGID: ") && !strings.Contains(report, "\nSignal: ") && !strings.Contains(report, "\nError: ") {
		return new(0)
	}
	return nil
}

func encodeGemini(c Call, a Answer) []byte {
	if c.Event != BeforeCommand {
		return encodeClaudeStyle(c, a, object{})
	}
	// Before a tool runs, only a denial reaches the model.
	reply := object{"systemMessage": text(a.Warning), "hookSpecificOutput": object{"tool_input": a.Input}.json()}
	if a.Denial != "" {
		reply["decision"], reply["reason"] = text("deny"), text(a.Denial)
	}
	return reply.line()
}

func readGemini(reply object, exit int) Reading {
	if exit != 0 {
		return Reading{Runs: exit < exitBlock}
	}
	decision := reply.text("decision")
	return Reading{
		Runs:       decision != "deny" && decision != "block",
		Command:    reply.object("hookSpecificOutput").object("tool_input").text("command"),
		Reason:     reply.text("reason"),
		Diagnostic: reply.text("systemMessage"),
	}
}
