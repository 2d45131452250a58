//go:build linux

package git

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

// harnessScript is a process of its own, because the hook marks its parent for the tracer.
const harnessScript = `
while IFS= read -r -d '' kind && IFS= read -r -d '' text; do
	case $kind in
	hook) tollrun hook --adapter claude-code <<<"$text" ;;
	shell) bash -c "$text" </dev/null ;;
	esac >"$HOME/stdout" 2>"$HOME/stderr"
	echo $?
done`

// A session is a coding agent at work in a partial clone.
type session struct {
	*testutil.Env
	upstream gitfixture.Upstream
	clone    gitfixture.Clone
	requests io.Writer
	statuses *bufio.Reader
	hangUp   func()
	calls    int
}

func newSession(t *testing.T, commits int, config string) *session {
	s := &session{Env: testutil.New(t)}
	s.Config("admission.guard.mode = \"rewrite\"\n" + config) // the hook line begins no session, so git needs its prefix
	var err error
	s.upstream, err = gitfixture.NewUpstream(filepath.Join(s.UserHome, "upstream"), commits)
	testutil.Must(t, err)
	s.clone, err = s.upstream.Clone(s.Dir, gitfixture.Blobless)
	testutil.Must(t, err)
	s.Agent()

	harness := s.Command("bash", "-c", harnessScript)
	stdin, err := harness.StdinPipe()
	testutil.Must(t, err)
	stdout, err := harness.StdoutPipe()
	testutil.Must(t, err)
	testutil.Must(t, harness.Start())
	s.requests, s.statuses, s.hangUp = stdin, bufio.NewReader(stdout), func() { _ = harness.Process.Kill() }
	t.Cleanup(func() {
		s.hangUp()
		_ = harness.Wait()
	})
	s.hook("SessionStart", "")
	return s
}

func (s *session) ask(kind, text string) (result testutil.Result) {
	s.T.Helper()
	defer time.AfterFunc(testutil.Patience, s.hangUp).Stop()
	fmt.Fprintf(s.requests, "%s\x00%s\x00", kind, text)
	if _, err := fmt.Fscanln(s.statuses, &result.Code); err != nil {
		s.T.Fatalf("%s hung: %v", text, err)
	}
	stdout, _ := os.ReadFile(filepath.Join(s.UserHome, "stdout"))
	stderr, _ := os.ReadFile(filepath.Join(s.UserHome, "stderr"))
	result.Stdout, result.Stderr = string(stdout), string(stderr)
	return result
}

type toolInput struct {
	Command string `json:"command"`
}

type reply struct {
	PermissionDecisionReason string
	AdditionalContext        string
	UpdatedInput             toolInput
}

func (s *session) hook(event, command string) reply {
	s.T.Helper()
	s.calls++
	payload, err := json.Marshal(struct {
		Event   string    `json:"hook_event_name"`
		Session string    `json:"session_id"`
		Call    string    `json:"tool_use_id"`
		Dir     string    `json:"cwd"`
		Tool    string    `json:"tool_name"`
		Input   toolInput `json:"tool_input"`
	}{event, "s1", fmt.Sprint("call", s.calls), s.Dir, "Bash", toolInput{command}})
	testutil.Must(s.T, err)
	var output struct{ HookSpecificOutput reply }
	if result := s.ask("hook", string(payload)); result.Code != 0 || result.Stdout != "" && json.Unmarshal([]byte(result.Stdout), &output) != nil {
		s.T.Fatalf("the hook gave %+v", result)
	}
	return output.HookSpecificOutput
}

// call runs a command as a harness does, and ends the test if it is denied.
func (s *session) call(command string) testutil.Result {
	s.T.Helper()
	answer := s.hook("PreToolUse", command)
	if answer.PermissionDecisionReason != "" {
		s.T.Fatalf("%s: %s", command, answer.PermissionDecisionReason)
	}
	if answer.UpdatedInput.Command != "" {
		command = answer.UpdatedInput.Command
	}
	return s.ask("shell", command)
}

// succeed returns the output of a call that has to work.
func (s *session) succeed(command string) string {
	s.T.Helper()
	result := s.call(command)
	if result.Code != 0 {
		s.T.Fatalf("%s: %+v", command, result)
	}
	return result.Stdout
}

func (s *session) git(args ...string) string {
	s.T.Helper()
	out, err := s.clone.Git(args...)
	testutil.Must(s.T, err)
	return out
}

func (s *session) fetches() int {
	s.T.Helper()
	n, err := s.clone.Fetches()
	testutil.Must(s.T, err)
	return n
}

func (s *session) await(state protocol.State) protocol.Job {
	s.T.Helper()
	return s.AwaitJob("a job to be "+string(state), func(j protocol.Job) bool { return j.State == state })
}

func (s *session) exists(pattern string) bool {
	found, _ := filepath.Glob(filepath.Join(s.Dir, pattern))
	return len(found) > 0
}

func runs(job protocol.Job, command string) bool {
	for _, process := range job.Processes {
		if strings.Contains(process.Command, command) {
			return true
		}
	}
	return false
}

// holdMaintenance makes the next automatic gc detach, and wait at its last step
// until release is called. A command has to carry the assignment for that.
func (s *session) holdMaintenance() (assignment string, release func()) {
	for _, setting := range []string{"maintenance.auto true", "maintenance.gc.enabled true", "gc.auto 1000", "gc.autoPackLimit 1"} {
		s.git(append([]string{"config"}, strings.Fields(setting)...)...)
	}
	shim := s.Write(".git/shim/git", `#!/bin/sh
[ "$1" != rerere ] || until [ -e "$HOME/released" ]; do sleep 0.05; done
exec '`+s.git("--exec-path")+`/git' "$@"`)
	release = func() { testutil.Must(s.T, os.WriteFile(filepath.Join(s.UserHome, "released"), nil, 0o644)) }
	s.T.Cleanup(release)
	return "GIT_EXEC_PATH='" + filepath.Dir(shim) + "' ", release
}
