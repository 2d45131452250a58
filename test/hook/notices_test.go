//go:build unix

package hook

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

const slowLabel = "agent: npm run build"

var slow = doc{"command": "npm run build"}

func (r rig) expectNews(what, text string, job protocol.Job) {
	r.T.Helper()
	r.expect(what, text, "has NOT finished", "yielded", r.Tollrun+" job wait "+job.ID, r.Tollrun+" job cancel "+job.ID)
}

func TestTheModelHearsOfAYieldedJobOnceAndAgainAtStop(t *testing.T) {
	r := newRig(t).with("CLAUDE_CODE_SESSION_ID=ours")
	r.fake("npm", "cat")
	rewritten := r.ask("claude-code", r.event("PreToolUse", slow)).command()
	finish := r.start(rewritten)
	job := r.await(slowLabel, protocol.Running)

	after := r.ask("claude-code", r.event("PostToolUseFailure", slow)).Specific
	r.expectNews("after the call", after.AdditionalContext, job)
	r.expectSame("event", after.HookEventName, "PostToolUseFailure")
	r.expectSame("the next call", r.send("claude-code", r.event("PostToolUse", doc{"command": "ls"}, doc{"tool_use_id": "call-2"})), "")
	r.expectSame("another conversation", r.send("claude-code", r.event("Stop", nil, doc{"session_id": "theirs"})), "")
	r.expectSame("a turn that a hook prolonged", r.send("claude-code", r.event("Stop", nil, doc{"stop_hook_active": true})), "")

	stop := r.ask("claude-code", r.event("Stop", nil))
	r.expectSame("decision", stop.Decision, "block")
	r.expectNews("at stop", stop.Reason, job)
	r.expectSame("a later stop", r.send("claude-code", r.event("Stop", nil)), "")
	r.expectSame("the end", r.send("claude-code", r.event("SessionEnd", nil)), "")
	if left := r.await(slowLabel, protocol.Yielded); !left.Deadline.Equal(job.Deadline) {
		t.Errorf("after the conversation: %+v", left)
	}
	finish()
}

func TestCodexHearsOfAYieldBeforeItsNextCallAndOfADuplicate(t *testing.T) {
	r := newRig(t).with("CODEX_SESSION_ID=ours")
	r.fake("npm", "cat")
	finish := r.start(r.ask("codex", r.event("PreToolUse", slow)).command())
	job := r.await(slowLabel, protocol.Running)

	r.ask("codex", r.event("PreToolUse", doc{"command": commitTree}, doc{"tool_use_id": "call-2"})) // must not use the news up
	again := r.ask("codex", r.event("PreToolUse", doc{"command": "npm run build", "timeout_ms": 100}, doc{"tool_use_id": "call-3"}))
	r.expectNews("before the next call", again.Specific.AdditionalContext, job)
	r.expect("the duplicate", r.Bash(again.command()).Stderr, "already have this command running as job "+job.ID, "did not run")
	r.await(slowLabel, protocol.Yielded)
	finish()
}

func TestEveryOtherHarnessHearsOfAYieldInItsOwnDialect(t *testing.T) {
	r := newRig(t)
	r.Write(".tollrun.toml", guard+everyone)
	r.fake("npm", "cat")
	// Each line is a payload and the field of the reply that reaches the model.
	for adapter, events := range map[string][][2]string{
		"gemini": {
			{`{"hook_event_name":"AfterTool","session_id":"canary","tool_name":"run_shell_command","tool_input":{"command":%q}}`, "additionalContext"},
			{`{"hook_event_name":"AfterAgent","session_id":"canary","prompt":%q}`, "reason"},
		},
		"copilot": {
			{`{"sessionId":"canary","toolName":"bash","toolArgs":{"command":%q},"toolResult":{}}`, "additionalContext"},
			{`{"sessionId":"canary","stopReason":"end_turn","prompt":%q}`, "reason"},
		},
		"cursor": {
			{`{"hook_event_name":"postToolUse","conversation_id":"canary","tool_name":"Shell","tool_input":{"command":%q}}`, "additional_context"},
			{`{"hook_event_name":"stop","conversation_id":"canary","loop_count":0,"prompt":%q}`, "followup_message"},
		},
		"opencode": {{`{"input":{"tool":"bash","sessionID":"canary","args":{"command":%q}}}`, "context"}},
	} {
		rewritten := r.judge(adapter, "npm run build").Command
		finish := r.start(rewritten)
		job := r.await(slowLabel, protocol.Running)
		for _, event := range events {
			out := r.raw(fmt.Sprintf(event[0], rewritten), "--adapter", adapter)
			r.expectNews(adapter, out, job)
			r.expect(adapter, out, `"`+event[1]+`":"tollrun: job `+job.ID)
		}
		finish()
	}
}

func TestTheSegmentsOfACallShareOneWait(t *testing.T) {
	r := newRig(t)
	r.fake("npm", "echo ran")
	release := r.start("tollrun admission run --resource build --label peer -- cat")
	defer release()
	holder := r.await("peer", protocol.Running)

	call := doc{"command": "npm test; npm run build", "run_in_background": true, "timeout": 2000}
	result := r.Bash(r.ask("claude-code", r.event("PreToolUse", call)).command())
	r.expect("giving up", result.Stderr, holder.ID)
	if result.Code != protocol.ExitGaveUp || result.Stdout != "" || strings.Count(result.Stderr, "did not run") != 2 {
		t.Errorf("%+v", result)
	}
	// The daemon's own words: a wait of its own would have been 1.8s.
	_, waited, _ := strings.Cut(r.await(slowLabel, protocol.Completed).Explanation, "gave up after ")
	if second, err := time.ParseDuration(strings.Fields(waited)[0]); err != nil || second >= 1800*time.Millisecond {
		t.Errorf("the second segment gave up after %s", waited)
	}
}

func TestTheModelHearsThatItsGitTreeWasAdoptedAndStopped(t *testing.T) {
	r := newRig(t)
	r.Config("[git]\nmax_lazy_fetches = 3\n")
	r.NeedTracer()
	r.Dir = r.partialClone("clone", 300).Dir
	r.Write("search.sh", "git log -Sneedle\n")
	r.Write("before", string(hook.Payload("claude-code", "sh search.sh", r.Dir)))
	r.Write("after", `{"hook_event_name":"PostToolUse","session_id":"canary","tool_name":"Bash","tool_input":{"command":"sh search.sh"}}`)
	// This script is the harness: the hook marks its parent.
	call := display.Command([]string{r.Tollrun, "hook", "--adapter", "claude-code"})
	result := r.Finish(r.Command("bash", r.Write("harness", call+" <before\nsh search.sh >/dev/null\n"+call+" <after\n"+call+" <after\n")))

	job := r.AwaitJob("the adopted tree to end", func(j protocol.Job) bool { return j.Kind == protocol.Adopted && j.Outcome == protocol.Budget })
	r.expect("after the call", result.Stdout, "tollrun stopped job "+job.ID, "git log -S***", "incomplete")
	if strings.Count(result.Stdout, "\n") != 1 {
		t.Errorf("it was not told exactly once: %+v", result)
	}
}

func TestTheHookNamesAMailboxThatExists(t *testing.T) {
	r := newRig(t)
	r.expect("the start", r.ask("codex", r.event("SessionStart", nil)).SystemMessage, "begins no session", "`tollrun init` again")
	r.expect("the prefix", r.judge("codex", "go vet ./...").Command, " --mailbox "+r.Home.Mailbox+" ")
	testutil.Must(t, r.Command("rmdir", r.Home.Mailbox).Run())
	r.expectSame("an ordinary command", r.judge("codex", "git commit").Diagnostic, "")
	conn, err := client.DialMailbox(r.Home.Mailbox)
	testutil.Must(t, err)
	defer conn.Close()
	_, err = conn.Call(protocol.Request{Op: protocol.OpStatus})
	testutil.Must(t, err)
}
