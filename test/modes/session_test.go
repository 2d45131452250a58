//go:build guest && linux

package modes

import (
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// harnessScript stands in for a harness: one call leaves a server, and the next takes more than the pool.
const harnessScript = `
hook() {
	printf '{"hook_event_name":"%s","session_id":"made-up","tool_use_id":"%s","cwd":"/","tool_name":"Bash","tool_input":{"command":"%s"}}' "$1" "$2" "$3" >/tmp/payload.$$
	tollrun hook --adapter claude-code --session --wait 1m </tmp/payload.$$
}
call() {
	hook PreToolUse "$1" "$2"
	CLAUDE_CODE_SESSION_ID=made-up setsid -w sh -c "$2"
	hook PostToolUse "$1" "$2"
}
hook SessionStart
call 1 'sleep 902 >/dev/null 2>&1 &'
call 2 'sleep 1; tail /dev/zero'
rm /tmp/payload.$$
echo harness lives
`

// sessionOwnsItsCalls is for a daemon that serves several users or containers.
func sessionOwnsItsCalls(t *testing.T, s, stranger *shell) {
	write(t, s.exchange+"/harness", harnessScript)
	wantWords(t, s.ok(t, "sh "+s.exchange+"/harness"), "was killed", "largest process was `tail", "harness lives")

	var sessions []protocol.Session
	testutil.Eventually(t, "the server to be an orphan", func() bool {
		sessions = report[[]protocol.Session](t, s, "sessions")
		return len(sessions) == 1 && !sessions[0].Alive && len(sessions[0].Jobs) == 1
	})
	if theirs := report[[]protocol.Session](t, stranger, "sessions"); len(theirs) > 0 {
		t.Errorf("a stranger sees %+v", theirs)
	}
	stranger.ok(t, "tollrun clean --all")
	wantWords(t, s.ok(t, "tollrun job show "+sessions[0].Jobs[0]), "sleep 902")
	s.ok(t, "tollrun clean")
	if left := report[[]protocol.Job](t, s, "jobs"); len(left) > 0 {
		t.Errorf("clean left %+v", left)
	}
}
