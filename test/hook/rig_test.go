//go:build unix

package hook

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

const (
	guard      = "[admission.guard]\nmode = \"rewrite\"\nresource = \"build\"\ntoolchains = [\"node\", \"go\", \"rust\"]\n"
	everyone   = `adapters = ["claude-code", "codex", "cursor", "opencode", "gemini", "copilot"]` + "\n"
	commitTree = "git commit-tree HEAD^{tree} -m x"
)

// doc is a JSON object as a harness sends it.
type doc = map[string]any

// A rig is a project that has the rewrite on.
type rig struct {
	*testutil.Env
}

func newRig(t *testing.T) rig {
	t.Parallel()
	r := rig{testutil.New(t)}
	r.Config("[admission.resources.build]\ncapacity = 1\n[evidence]\ntracer = \"none\"\n")
	r.Write(".tollrun.toml", guard)
	return r
}

// newWaitingRig is a project with no config of its own.
func newWaitingRig(t *testing.T) rig {
	r := newRig(t)
	testutil.Must(t, os.Remove(filepath.Join(r.Dir, ".tollrun.toml")))
	return r
}

// with returns the rig with more variables.
func (r rig) with(vars ...string) rig {
	e := *r.Env
	e.Vars = append(append([]string(nil), e.Vars...), vars...)
	return rig{&e}
}

func (r rig) writeHome(name, text string) {
	r.T.Helper()
	path := filepath.Join(r.UserHome, name)
	testutil.Must(r.T, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Must(r.T, os.WriteFile(path, []byte(text), 0o644))
}

// fake puts a script on PATH. A child writes it: a file that this process holds
// open while a parallel test forks cannot be run.
func (r rig) fake(name, script string) {
	r.T.Helper()
	cmd := r.Command("sh", "-c", `mkdir -p fake && printf '#!/bin/sh\n%s\n' "$2" >"fake/$1" && chmod +x "fake/$1"`, "sh", name, script)
	testutil.Must(r.T, cmd.Run())
	r.Vars[0] = strings.Replace(r.Vars[0], "PATH=", "PATH="+filepath.Join(r.Dir, "fake")+":", 1)
}

func (r rig) partialClone(name string, commits int) gitfixture.Clone {
	r.T.Helper()
	upstream, err := gitfixture.NewUpstream(filepath.Join(r.T.TempDir(), "upstream"), commits)
	testutil.Must(r.T, err)
	clone, err := upstream.Clone(filepath.Join(r.Dir, name), gitfixture.Blobless)
	testutil.Must(r.T, err)
	return clone
}

// raw runs the hook, which must exit 0 and keep off stderr whatever it is given.
func (r rig) raw(stdin string, args ...string) string {
	r.T.Helper()
	cmd := r.Command(r.Tollrun, append([]string{"hook"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	result := r.Finish(cmd)
	if result.Code != 0 || result.Stderr != "" {
		r.T.Fatalf("hook %v: %+v", args, result)
	}
	return result.Stdout
}

func (r rig) send(adapter string, payload doc) string {
	r.T.Helper()
	text, err := json.Marshal(payload)
	testutil.Must(r.T, err)
	return r.raw(string(text), "--adapter", adapter)
}

// judge returns what the harness makes of the hook's answer to a command.
func (r rig) judge(adapter, command string) hook.Reading {
	r.T.Helper()
	return r.read(adapter, command, string(hook.Payload(adapter, command, r.Dir)))
}

func (r rig) read(adapter, command, stdin string) hook.Reading {
	r.T.Helper()
	return hook.ReadReply(adapter, []byte(r.raw(stdin, "--adapter", adapter)), 0, command)
}

// event is a payload in the dialect of Claude Code and Codex. Later fields win.
func (r rig) event(name string, input doc, more ...doc) doc {
	payload := doc{"hook_event_name": name, "session_id": "ours", "cwd": r.Dir, "permission_mode": "default"}
	if input != nil {
		payload["tool_name"], payload["tool_use_id"], payload["tool_input"] = "Bash", "call-1", input
	}
	for _, fields := range more {
		maps.Copy(payload, fields)
	}
	return payload
}

// A reply is in the same dialect.
type reply struct {
	SystemMessage, Decision, Reason string
	Specific                        struct {
		HookEventName, PermissionDecision, AdditionalContext string
		UpdatedInput                                         map[string]json.RawMessage
	} `json:"hookSpecificOutput"`
}

func (r rig) ask(adapter string, payload doc) (answer reply) {
	r.T.Helper()
	if out := r.send(adapter, payload); out != "" {
		testutil.Must(r.T, json.Unmarshal([]byte(out), &answer))
	}
	return answer
}

func (a reply) command() (text string) {
	_ = json.Unmarshal(a.Specific.UpdatedInput["command"], &text) // empty without a rewrite
	return text
}

func (r rig) expect(what, text string, wanted ...string) {
	r.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			r.T.Errorf("%s: %q is missing from %q", what, want, text)
		}
	}
}

func (r rig) expectSame(what, got, want string) {
	r.T.Helper()
	if got != want {
		r.T.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (r rig) await(label string, state protocol.State) protocol.Job {
	r.T.Helper()
	return r.AwaitJob(label+" to be "+string(state), func(j protocol.Job) bool { return j.Label == label && j.State == state })
}

// start runs shell text that reads its stdin, until finish.
func (r rig) start(text string) (finish func()) {
	r.T.Helper()
	cmd := r.Command("bash", "-c", text)
	stdin, err := cmd.StdinPipe()
	testutil.Must(r.T, err)
	testutil.Must(r.T, cmd.Start())
	return func() {
		r.T.Helper()
		stdin.Close()
		testutil.Must(r.T, cmd.Wait())
	}
}

type audit struct {
	Denials []struct{ Rule, Command string }
	Faults  []struct{ Reason string }
}

func (r rig) audit() audit {
	r.T.Helper()
	return testutil.JSON[audit](r.Env, "audit")
}
