//go:build linux

package jobs

import (
	"slices"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func expectTold(e *testutil.Env, session string, moment protocol.Moment, call string, want ...string) {
	e.T.Helper()
	event := protocol.HookEvent{Moment: moment, Adapter: "claude-code", Session: session, Call: call}
	if moment == protocol.BeforeCall {
		event.Records = []protocol.Record{{ID: call, Kind: protocol.RecordRewrite, Call: call}}
	}
	reply, err := dial(e).Call(protocol.Request{Op: protocol.OpHook, Hook: &event})
	testutil.Must(e.T, err)
	if got := labels(reply.Jobs); !slices.Equal(got, want) {
		e.T.Fatalf("at %s of %q, %s was told of %v, want %v", moment, call, session, got, want)
	}
}

func TestAConversationHearsOfItsOwnLiveJobsOnce(t *testing.T) {
	e := newEnv(t)
	e.Vars = append(e.Vars, "CLAUDE_CODE_SESSION_ID=ours")
	hold(e, "build", protocol.Running, "--call", "slow")
	expectTold(e, "theirs", protocol.Stop, "")
	expectTold(e, "ours", protocol.AfterCall, "parallel")
	awaitState(e, "build", protocol.Running)

	expectTold(e, "ours", protocol.AfterCall, "slow", "build")
	awaitState(e, "build", protocol.Yielded)
	expectTold(e, "ours", protocol.AfterCall, "next")
	expectTold(e, "ours", protocol.Stop, "", "build")
	expectTold(e, "ours", protocol.Stop, "")
	expectTold(e, "ours", protocol.SessionEnd, "")
	expectQueue(e, []string{"build"}, nil)
}

func TestACallThatReturnsBeforeItsWrapperArrivesIsYielded(t *testing.T) {
	e := newEnv(t)
	e.Vars = append(e.Vars, "CLAUDE_CODE_SESSION_ID=ours")
	e.Agent()
	expectTold(e, "ours", protocol.BeforeCall, "background")
	expectTold(e, "ours", protocol.AfterCall, "background")
	hold(e, "build", protocol.Yielded, "--call", "background")
	expectTold(e, "ours", protocol.AfterCall, "next", "build")
}
