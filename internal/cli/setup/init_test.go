//go:build unix

package setup

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/testutil"
)

// files maps paths from the project's root to their text. "../home/" is the user's home.
type files map[string]string

func newSite(t *testing.T, have files) harness.Site {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	testutil.Must(t, err)
	layout, err := home.Private(t.TempDir())
	testutil.Must(t, err)
	site := harness.Site{
		Layout: layout, Root: filepath.Join(top, "project"), Home: filepath.Join(top, "home"),
		Bin: "/opt/it's here/tollrun", Getenv: func(string) string { return "" },
	}
	testutil.Must(t, os.Mkdir(site.Root, 0o755))
	testutil.Must(t, os.Mkdir(site.Home, 0o755))
	write(t, site, have)
	return site
}

func write(t *testing.T, site harness.Site, have files) {
	t.Helper()
	for name, text := range have {
		path := filepath.Join(site.Root, name)
		testutil.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testutil.Must(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

// snapshot holds the project and the home, directories too.
func snapshot(t *testing.T, site harness.Site) files {
	t.Helper()
	found := files{}
	testutil.Must(t, filepath.WalkDir(filepath.Dir(site.Root), func(path string, _ fs.DirEntry, err error) error {
		name, _ := filepath.Rel(site.Root, path)
		content, _ := settings.Read(path)
		found[name] = content.Text
		return err
	}))
	return found
}

func run(t *testing.T, makePlan func(harness.Site, harness.Scope, []string) (*Plan, error), site harness.Site, scope harness.Scope, adapters ...string) *Plan {
	t.Helper()
	plan, err := makePlan(site, scope, adapters)
	testutil.Must(t, err)
	testutil.Must(t, plan.Apply())
	return plan
}

func inEveryJSONFile(text string) files {
	have := files{}
	site := harness.Site{Root: ".", Home: "../home", Getenv: func(string) string { return "" }}
	for _, h := range harness.All() {
		for _, scope := range []harness.Scope{harness.Project, harness.User} {
			if path := h.Path(site, scope); filepath.Ext(path) == ".json" {
				have[path] = text
			}
		}
	}
	return have
}

const usersJSON = `{
    "zebra": 1.50,
    "hooks": {
        "PreToolUse": [
            {"matcher": "Edit", "hooks": [{"type": "command", "command": "lint <x> && é"}]}
        ]
    },
    "sandbox": {"filesystem": {"allowWrite": ["/data"]}},
    "apple": null
}
`

func TestDeinitGivesTheSameBytesBack(t *testing.T) {
	codex := func(text string) files { return files{".codex/config.toml": text, "../home/.codex/config.toml": text} }
	for name, have := range map[string]files{
		"nothing":               {},
		"empty file":            inEveryJSONFile(""),
		"empty object":          inEveryJSONFile("{ }"),
		"empty containers":      inEveryJSONFile(`{"version":1,"hooks":{"Stop":[]},"sandbox":{}}`),
		"the user's own":        inEveryJSONFile(usersJSON),
		"tabs":                  inEveryJSONFile(strings.ReplaceAll(usersJSON, "    ", "\t")),
		"saved on Windows":      inEveryJSONFile("\ufeff" + strings.ReplaceAll(usersJSON, "\n", "\r\n")),
		"one line":              inEveryJSONFile(strings.Join(strings.Fields(usersJSON), " ")),
		"comments":              inEveryJSONFile("// top\n{\n  \"a\": 1, // one\n  /* two */\n} // end"),
		"TOML without a table":  codex("# mine\nmodel = \"m\""),
		"TOML with roots":       codex("[sandbox_workspace_write]\r\nwritable_roots = [\r\n  \"/data\", # big\r\n]\r\n"),
		"TOML with no roots":    codex("sandbox_workspace_write = { writable_roots = [] }\n"),
		"TOML with dotted keys": codex("sandbox_workspace_write.network_access = true\n[tui]\n"),
		"TOML with a profile":   codex("default_permissions = \"dev\"\n[permissions.dev.filesystem]\n\"/data\" = \"read\"\n"),
	} {
		for _, scope := range []harness.Scope{harness.Project, harness.User} {
			t.Run(name+"/"+string(scope), func(t *testing.T) {
				t.Parallel()
				site := newSite(t, have)
				before := snapshot(t, site)
				run(t, Init, site, scope, config.Adapters()...)
				seen := site
				if scope == harness.User {
					seen.Root = site.Home // a project's own roots would hide the user's
				}
				for _, h := range harness.All() {
					wired := h.Inspect(seen)
					if len(wired) != 1 || wired[0].Scope != scope || wired[0].Unreadable != nil || len(wired[0].Unhandled) > 0 {
						t.Errorf("%s is not wired: %+v", h.Name, wired)
					}
					if h.Sandboxed && h.MissingGrant(seen) != "" {
						t.Errorf("%s has no grant: %s", h.Name, h.MissingGrant(seen))
					}
				}
				for name, after := range snapshot(t, site) {
					if !onlyInserts(before[name], after) {
						t.Errorf("%s lost some of its text:\n%s", name, after)
					}
				}
				if again := run(t, Init, site, scope, config.Adapters()...); len(again.Changes) > 0 {
					t.Errorf("a second init changes:\n%s", again.Diff())
				}
				run(t, Deinit, site, scope)
				if diff := cmp.Diff(before, snapshot(t, site)); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func onlyInserts(before, after string) bool {
	for _, r := range before {
		var found bool
		_, after, found = strings.Cut(after, string(r))
		if !found {
			return false
		}
	}
	return true
}

func TestDeinitKeepsWhatWasAddedSince(t *testing.T) {
	site := newSite(t, nil)
	run(t, Init, site, harness.Project, "claude-code")
	doc, err := settings.ReadJSON(filepath.Join(site.Root, ".claude/settings.json"))
	testutil.Must(t, err)
	testutil.Must(t, doc.Append([]string{"hooks", "Stop", "0", "hooks"}, `{"command": "mine"}`))
	testutil.Must(t, doc.Append([]string{"sandbox", "filesystem", "allowWrite"}, `"/data"`))
	const edited = "admission.guard.toolchains = [\"go\"]\n"
	write(t, site, files{".claude/settings.json": doc.String(), ".tollrun.toml": edited})

	plan := run(t, Deinit, site, harness.Project)
	left := snapshot(t, site)
	want := `{"hooks":{"Stop":[{"hooks":[{"command":"mine"}]}]},"sandbox":{"filesystem":{"allowWrite":["/data"]}}}`
	if got := strings.Join(strings.Fields(left[".claude/settings.json"]), ""); got != want {
		t.Errorf("got %s", got)
	}
	if left[".tollrun.toml"] != edited || !hasStep(plan, "Delete .tollrun.toml") {
		t.Errorf("an edited config must stay, and be mentioned: %q", plan.Steps)
	}
}

func TestInitLeavesAStatusLineAlone(t *testing.T) {
	site := newSite(t, files{".claude/settings.json": `{"statusLine": {"type": "command", "command": "mine"}}`})
	run(t, Init, site, harness.Project, "claude-code")
	doc, err := settings.ReadJSON(filepath.Join(site.Root, ".claude/settings.json"))
	if err != nil || doc.Scalar("statusLine", "command") != "mine" || !doc.Has("hooks") {
		t.Errorf("%v: %s", err, doc)
	}
}

func hasStep(plan *Plan, text string) bool {
	return slices.ContainsFunc(plan.Steps, func(step string) bool { return strings.Contains(step, text) })
}

func TestDeinitWithoutReceipts(t *testing.T) {
	site := newSite(t, files{".claude/settings.json": usersJSON})
	run(t, Init, site, harness.Project, "claude-code")
	testutil.Must(t, os.RemoveAll(filepath.Join(site.State, "init")))
	run(t, Deinit, site, harness.Project)
	if diff := cmp.Diff(usersJSON, snapshot(t, site)[".claude/settings.json"]); diff != "" {
		t.Error(diff)
	}
}

func TestInitFollowsAMovedProgram(t *testing.T) {
	site := newSite(t, files{"../home/.codex/hooks.json": usersJSON})
	before, old := snapshot(t, site), site
	old.Bin = "/old/tollrun"
	run(t, Init, old, harness.User, config.Adapters()...)
	run(t, Init, site, harness.User, config.Adapters()...)
	for name, text := range snapshot(t, site) {
		if strings.Contains(text, old.Bin) || strings.Count(text, "--adapter codex") > 5 {
			t.Errorf("%s still has an old hook:\n%s", name, text)
		}
	}
	run(t, Deinit, site, harness.User)
	if diff := cmp.Diff(before, snapshot(t, site)); diff != "" {
		t.Error(diff)
	}
}

func TestInitUpgradesALineWithoutWideningItsNeighboursMatcher(t *testing.T) {
	const old = `{"type": "command", "timeout": 10, "command": "test -x /old || { cat >/dev/null; echo '{}'; exit 0; }; exec /old hook --adapter claude-code"}`
	site := newSite(t, files{".claude/settings.json": `{"hooks": {
		"PreToolUse": [{"matcher": "Bash", "hooks": [` + old + `, {"command": "mine"}]}],
		"PostToolUse": [{"matcher": "Bash", "hooks": [` + strings.Replace(old, "claude-code", "claude-code --session --wait 29m", 1) + `]}],
		"PermissionRequest": [{"matcher": "Bash", "hooks": [` + old + `]}]}}`})
	run(t, Init, site, harness.Project, "claude-code")
	doc, err := settings.ReadJSON(filepath.Join(site.Root, ".claude/settings.json"))
	testutil.Must(t, err)
	for path, want := range map[string]string{
		"PreToolUse 0 matcher":         "Bash",
		"PreToolUse 0 hooks 0 command": "mine",
		"PreToolUse 1 matcher":         "Bash|PowerShell|Monitor",
		"PreToolUse 1 hooks 0 timeout": "1800",
		"PostToolUse 0 matcher":        "Bash|PowerShell|Monitor",
		"PermissionRequest 0 matcher":  "",
	} {
		if got := doc.Scalar(strings.Fields("hooks " + path)...); got != want || strings.Contains(doc.String(), "/old") {
			t.Errorf("%s is %q, want %q, in:\n%s", path, got, want, doc)
		}
	}
}

func TestInitRefuses(t *testing.T) {
	const claude, codex = ".claude/settings.json", ".codex/config.toml"
	for _, c := range []struct{ file, text, cause string }{
		{claude, "{\n  \"a\": 1\n  \"b\": 2\n}", "line 3"},
		{claude, "[]", "not an object"},
		{claude, `{"hooks": []}`, "hooks is not an object"},
		{claude, `{"hooks": {"Stop": "x"}}`, "hooks.Stop is not an array"},
		{".claude/settings.local.json", `{"sandbox": true}`, "sandbox is not an object"},
		{claude, "\xff\xfe{\x00}\x00", "not UTF-8"},
		{claude, strings.Repeat("[", 1<<20), "objects and arrays"},
		{claude, strings.Repeat(" ", settings.MaxSize+1), "larger than 4 MiB"},
		{claude + "/file", "", "not a regular file"},
		{codex, "a = 1\nb = \n", "line 2"},
		{codex, "sandbox_workspace_write = 1", "not a table"},
		{codex, "[sandbox_workspace_write]\nwritable_roots = \"/data\"", "not an array of strings"},
		{".opencode/plugins/tollrun.js", "// mine", "did not write it"},
	} {
		site := newSite(t, files{c.file: c.text})
		_, err := Init(site, harness.Project, config.Adapters())
		if err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), strings.TrimSuffix(c.file, "/file")) {
			t.Errorf("%s: got %v, want the file and %q", c.file, err, c.cause)
		}
	}
}

func TestApplyNoticesAnotherWriter(t *testing.T) {
	site := newSite(t, files{".claude/settings.json": "{}"})
	plan, err := Init(site, harness.Project, []string{"claude-code"})
	testutil.Must(t, err)
	write(t, site, files{".claude/settings.json": usersJSON})
	if err := plan.Apply(); err == nil || snapshot(t, site)[".claude/settings.json"] != usersJSON {
		t.Errorf("the other program's change was lost: %v", err)
	}
}

func TestInitSaysWhyAHarnessWouldIgnoreItsHooks(t *testing.T) {
	for _, c := range []struct{ adapter, file, text, step string }{
		{"claude-code", ".claude/settings.json", "{} // mine", "Remove the comments"},
		{"claude-code", ".claude/settings.json", `{"disableAllHooks": true}`, `Remove "disableAllHooks": true`},
		{"codex", ".codex/hooks.json", "\ufeff{}", "byte order mark"},
		{"codex", "../home/.codex/config.toml", `sandbox_workspace_write.writable_roots = ["/data"]`, "would replace yours"},
		{"codex", ".codex/config.toml", "default_permissions = \"Dev\"\n[permissions.dev]\n", `profile "Dev"`},
		{"gemini", ".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`, `Remove "enabled": false`},
		{"cursor", ".tollrun.toml", "[git]\nprotekt = true\n", "protect"},
	} {
		if plan := run(t, Init, newSite(t, files{c.file: c.text}), harness.Project, c.adapter); !hasStep(plan, c.step) {
			t.Errorf("%s with %q: no step has %q: %q", c.file, c.text, c.step, plan.Steps)
		}
	}
}

func TestUserSettingsFollowTheHarnessVariables(t *testing.T) {
	site := newSite(t, nil)
	site.Getenv = func(name string) string {
		if name == "" {
			return ""
		}
		return filepath.Join(site.Home, name)
	}
	run(t, Init, site, harness.User, config.Adapters()...)
	have := snapshot(t, site)
	for _, name := range []string{
		"CLAUDE_CONFIG_DIR/settings.json", "CODEX_HOME/hooks.json", "CODEX_HOME/config.toml", ".cursor/hooks.json",
		"XDG_CONFIG_HOME/opencode/plugins/tollrun.js", "GEMINI_CLI_HOME/.gemini/settings.json", "COPILOT_HOME/hooks/tollrun.json",
	} {
		if have["../home/"+name] == "" {
			t.Errorf("%s was not written", name)
		}
	}
}
