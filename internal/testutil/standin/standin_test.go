//go:build unix

package standin_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// scripted answers by what the payload holds, and notes its parent and the payload.
const scripted = `payload=$(cat); echo "$PPID $payload" >>hooks
case $payload in
*PreToolUse*forbidden*) echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"no"}}' ;;
*PreToolUse*original*) echo '{"hookSpecificOutput":{"updatedInput":{"command":"echo changed"}}}' ;;
*PreToolUse*waits*) exec sleep 600 ;;
*PostToolUseFailure*) echo '{"systemMessage":"user","hookSpecificOutput":{"additionalContext":"model"}}' ;;
esac`

func start(t *testing.T, o standin.Options) (h *standin.Harness, hooks func() string) {
	t.Parallel()
	o.Dir, o.Vars, o.Patience = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}, testutil.Patience
	if o.User != nil {
		o.Dir = "/"
	}
	h, err := standin.Start(o)
	testutil.Must(t, err)
	t.Cleanup(func() { testutil.Must(t, h.Close()) })
	return h, func() string {
		text, _ := os.ReadFile(filepath.Join(o.Dir, "hooks"))
		return string(text)
	}
}

func TestCallsAndHooksAreChildrenOfTheHarness(t *testing.T) {
	h, hooks := start(t, standin.Options{HookLine: scripted})
	r := h.Run(`echo "$PPID $CLAUDE_PID" '$HOME' "$HOME"; exit 3`)
	if want := fmt.Sprintf("%d %[1]d $HOME \n", h.PID); r.Output != want || r.Code != 3 || r.Said != (standin.Said{Model: "model", User: "user"}) {
		t.Errorf("got %+v, want the output %q", r, want)
	}
	h.Exit()
	for _, event := range []string{"SessionStart", "PreToolUse", "PostToolUseFailure", "SessionEnd"} {
		if !strings.Contains(hooks(), fmt.Sprintf(`%d {"hook_event_name":%q`, h.PID, event)) {
			t.Errorf("no %s from the harness in:\n%s", event, hooks())
		}
	}
}

func TestRepliesAreObeyed(t *testing.T) {
	h, hooks := start(t, standin.Options{HookLine: scripted})
	if r := h.Run("echo forbidden"); !r.Denied || r.Output != "" || r.Model != "no" {
		t.Errorf("denied: %+v", r)
	}
	if r := h.Run("echo original"); r.Output != "changed\n" {
		t.Errorf("rewritten: %+v", r)
	}
	waiting := h.Start("echo waits")
	testutil.Eventually(t, "the hook to wait", func() bool { return strings.Contains(hooks(), "waits") })
	waiting.Interrupt()
	if r := waiting.Wait(); waiting.PID() != 0 {
		t.Errorf("interrupted in the hook: %+v", r)
	}
}

func TestChildrenOutliveAKillUntilClose(t *testing.T) {
	h, hooks := start(t, standin.Options{HookLine: scripted})
	call := h.Background("sleep 600")
	testutil.Eventually(t, "PostToolUse", func() bool { return strings.Contains(hooks(), "backgroundTaskId") })
	server := h.Helper("cat")
	h.Hold(1)
	h.Kill()
	if r := server.Wait(); h.Alive() || !errors.Is(r.Err, standin.ErrGone) {
		t.Errorf("after the kill: %+v", r)
	}
	testutil.Must(t, syscall.Kill(call.PID(), 0))
	testutil.Must(t, h.Close())
	testutil.Eventually(t, "the call to end", func() bool { return !testutil.Running(call.PID()) })
}

func TestNested(t *testing.T) {
	outer, _ := start(t, standin.Options{HookLine: standin.NoHook})
	inner, err := outer.Nest(standin.Options{})
	testutil.Must(t, err)
	defer inner.Close()
	if r := inner.Run("echo $PPID"); r.Output != fmt.Sprintln(inner.PID) || inner.PID == outer.PID {
		t.Errorf("%+v in %d, inside %d", r, inner.PID, outer.PID)
	}
}

func TestAnotherUser(t *testing.T) {
	testutil.NeedRoot(t)
	h, _ := start(t, standin.Options{HookLine: standin.NoHook, User: &syscall.Credential{Uid: 65534, Gid: 65534}})
	if r := h.Run("id -u"); r.Output != "65534\n" {
		t.Errorf("%+v", r)
	}
}
