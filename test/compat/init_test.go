//go:build linux

package compat

import (
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const everyAdapter = "--adapter claude-code --adapter codex --adapter cursor --adapter opencode --adapter gemini --adapter copilot"

// scopes gives the flags of each.
var scopes = map[string]string{"project": "", "user": " --user"}

// A machine has settings of the user's own. Only init's notes can tell deinit to
// keep their empty "hooks", and to remove the directories that init made.
type machine struct {
	*testutil.Env
	root string
}

func newMachine(t *testing.T) machine {
	e := testutil.New(t)
	for _, dir := range []string{e.Dir, e.UserHome} {
		write(t, filepath.Join(dir, ".claude", "settings.json"), "{\n  \"hooks\": {},\n  \"model\": \"opus\"\n}\n")
		write(t, filepath.Join(dir, ".codex", "config.toml"), "model = \"mine\"\n")
	}
	e.Write("package.json", "{}\n")
	succeed(e, "git init -q .")
	return machine{e, filepath.Dir(e.Dir)}
}

// files has the text of each file by its path from the root. A directory's path ends in a slash.
func (m machine) files(dirs ...string) map[string]string {
	found := map[string]string{}
	for _, dir := range dirs {
		testutil.Must(m.T, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			switch name := strings.TrimPrefix(path, m.root+"/"); {
			case err != nil:
			case entry.Name() == ".git":
				return fs.SkipDir
			case entry.IsDir():
				found[name+"/"] = ""
			default:
				found[name] = read(m.T, path)
			}
			return err
		}))
	}
	return found
}

func (m machine) settings() map[string]string { return m.files(m.Dir, m.UserHome) }

// placeholders pairs each text that depends on this machine with what replaces it in
// an archive. The notes name a file by a hash of its path, and know it by a hash of its text.
func (m machine) placeholders(files map[string]string) (pairs [][2]string) {
	hash := func(text string) string {
		sum := fnv.New128a()
		sum.Write([]byte(text))
		return fmt.Sprintf("%x", sum.Sum(nil))
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		name := strings.ReplaceAll(path, "/", "+")
		pairs = append(pairs, [2]string{hash(filepath.Join(m.root, path)), "@PATH:" + name + "@"}, [2]string{hash(files[path]), "@TEXT:" + name + "@"})
	}
	return append(pairs, [2]string{m.Tollrun, "@TOLLRUN@"}, [2]string{m.root, "@ROOT@"})
}

func (m machine) archive() *txtar.Archive {
	files := m.files(m.root)
	var pairs []string
	for _, pair := range m.placeholders(files) {
		pairs = append(pairs, pair[0], pair[1])
	}
	replacer, archive := strings.NewReplacer(pairs...), new(txtar.Archive)
	for name, text := range files {
		if !strings.HasSuffix(name, "/") {
			archive.Files = append(archive.Files, txtar.File{Name: replacer.Replace(name), Data: []byte(replacer.Replace(text))})
		}
	}
	slices.SortFunc(archive.Files, func(a, b txtar.File) int { return strings.Compare(a.Name, b.Name) })
	return archive
}

// wireAsReleased leaves the machine as the released init would.
func (m machine) wireAsReleased(scope string) {
	archive := txtar.Parse([]byte(read(m.T, fixture("init-"+scope+".txtar"))))
	fill := func(known map[string]string) map[string]string {
		var pairs []string
		for _, pair := range m.placeholders(known) {
			pairs = append(pairs, pair[1], pair[0])
		}
		replacer, filled := strings.NewReplacer(pairs...), map[string]string{}
		for _, file := range archive.Files {
			filled[replacer.Replace(file.Name)] = replacer.Replace(string(file.Data))
		}
		return filled
	}
	// Twice, since the hashes are of the texts with their paths filled in.
	for name, text := range fill(fill(nil)) {
		write(m.T, filepath.Join(m.root, name), text)
	}
}

func eachScope(t *testing.T, test func(t *testing.T, scope, flags string)) {
	t.Parallel()
	for scope, flags := range scopes {
		t.Run(scope, func(t *testing.T) { test(t, scope, flags) })
	}
}

func TestDeinitUndoesTheReleasedInit(t *testing.T) {
	eachScope(t, func(t *testing.T, scope, flags string) {
		m := newMachine(t)
		before := m.settings()
		m.wireAsReleased(scope)
		succeed(m.Env, "tollrun deinit"+flags)
		if diff := cmp.Diff(before, m.settings()); diff != "" {
			t.Errorf("(-before +after):\n%s", diff)
		}
	})
}

var hookLine = regexp.MustCompile(`"(?:test -x |PATH=)(?:[^"\\]|\\.)* hook --adapter ([a-z-]+)[^"]*"`)

// lines counts the hook lines of each file, as the JSON strings that they are.
func (m machine) lines() map[string]int {
	count := map[string]int{}
	for name, text := range m.settings() {
		for _, line := range hookLine.FindAllString(text, -1) {
			count[name+" "+line]++
		}
	}
	return count
}

func TestInitReplacesTheReleasedLines(t *testing.T) {
	eachScope(t, func(t *testing.T, scope, flags string) {
		upgraded, fresh := newMachine(t), newMachine(t)
		before := upgraded.settings()
		upgraded.wireAsReleased(scope)
		succeed(upgraded.Env, "tollrun init "+everyAdapter+flags)
		succeed(fresh.Env, "tollrun init "+everyAdapter+flags)
		if diff := cmp.Diff(fresh.lines(), upgraded.lines()); diff != "" || len(fresh.lines()) == 0 {
			t.Errorf("%d hook lines (-a first init +after the released one):\n%s", len(fresh.lines()), diff)
		}
		succeed(upgraded.Env, "tollrun deinit"+flags)
		if diff := cmp.Diff(before, upgraded.settings()); diff != "" {
			t.Errorf("after deinit (-before +after):\n%s", diff)
		}
	})
}

var eventName = regexp.MustCompile(`"\w+": \[`)

// A harness ignores an event that it does not know, so a misspelled one fails in silence.
func TestInitHooksEveryEventThatTheReleasedOneDid(t *testing.T) {
	t.Parallel()
	released, fresh := newMachine(t), newMachine(t)
	released.wireAsReleased("user")
	succeed(fresh.Env, "tollrun init --user "+everyAdapter)
	now, compared := fresh.settings(), 0
	for name, text := range released.settings() {
		for _, event := range eventName.FindAllString(text, -1) {
			compared++
			if !strings.Contains(now[name], event) && !strings.Contains(event, "PermissionRequest") { // the hook approves nothing
				t.Errorf("%s lacks %s", name, event)
			}
		}
	}
	if compared == 0 {
		t.Error("the released files have no events")
	}
}

// releasedLines has the shell text for each adapter that has one.
func releasedLines(t *testing.T) (machine, map[string]string) {
	t.Parallel()
	m := newMachine(t)
	m.wireAsReleased("project")
	m.Config("evidence.tracer = \"none\"\n")
	lines := map[string]string{}
	for _, text := range m.settings() {
		if match := hookLine.FindStringSubmatch(text); match != nil {
			line, err := strconv.Unquote(match[0])
			testutil.Must(t, err)
			lines[match[1]] = line
		}
	}
	return m, lines
}

const denied = "git commit-tree HEAD"

func TestTheReleasedLinesDeny(t *testing.T) {
	m, lines := releasedLines(t)
	for _, adapter := range []string{"claude-code", "codex", "cursor", "gemini", "copilot"} {
		cmd := m.Command("sh", "-c", lines[adapter])
		cmd.Stdin = strings.NewReader(string(hook.Payload(adapter, denied, m.Dir)))
		result := m.Finish(cmd)
		if reading := hook.ReadReply(adapter, []byte(result.Stdout), result.Code, denied); reading.Runs || !strings.Contains(reading.Reason, "commit-tree") {
			t.Errorf("%s: %+v from %q", adapter, result, lines[adapter])
		}
	}
}

func TestTheReleasedPluginDenies(t *testing.T) {
	testutil.NeedProgram(t, "node")
	m, _ := releasedLines(t)
	m.Write("plugin.mjs", read(t, filepath.Join(m.Dir, ".opencode", "plugins", "tollrun.js")))
	m.Write("opencode.mjs", `const hooks = await Object.values(await import("./plugin.mjs"))[0]({directory: process.cwd()})
		await hooks["tool.execute.before"]({tool: "bash", sessionID: "old", callID: "call"}, {args: {command: process.argv[2]}})`)
	succeed(m.Env, "node opencode.mjs ls")
	if result := m.Bash("node opencode.mjs '" + denied + "'"); result.Code == 0 || !strings.Contains(result.Stderr, "commit-tree") {
		t.Errorf("%+v", result)
	}
}

func TestAReleasedLineQueuesByRewriteAndBeginsNoSession(t *testing.T) {
	m, lines := releasedLines(t)
	succeed(m.Env, `mkdir bin && printf '#!/bin/sh\necho tested\n' >bin/npm && chmod +x bin/npm`)
	m.Agent()
	h := m.HarnessWith(standin.Options{HookLine: lines["claude-code"], Vars: []string{"PATH=" + filepath.Join(m.Dir, "bin") + ":/usr/bin:/bin"}})
	if r := h.Run("npm test"); r.Code != 0 || r.Output != "tested\n" || !strings.Contains(r.Command, "admission run") {
		t.Errorf("%+v", r)
	}
	if jobs := m.Jobs(); len(jobs) != 1 || jobs[0].Kind != protocol.Admitted || jobs[0].Owner != h.Owner() || jobs[0].Session != "" {
		t.Errorf("%+v", jobs)
	}
}
