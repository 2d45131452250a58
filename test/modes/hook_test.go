//go:build guest && linux

package modes

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// hook is a script that shows a command to the hook, as Claude Code does.
func hook(command string) string {
	return fmt.Sprintf(`printf '{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"c","cwd":"%%s","tool_name":"Bash","tool_input":{"command":"%s"}}' "$PWD" |
tollrun hook --adapter claude-code`, command)
}

type audit struct {
	Denials []struct {
		From    time.Time
		Verdict string
		Reasons []string
	}
}

// denialIsProven obeys one denial and ignores another, in a repository that only the user can open.
func denialIsProven(t *testing.T, s, stranger *shell) {
	const obeyed, ignored = "git commit-tree HEAD -m obeyed", "git commit-tree HEAD -m ignored"
	verdictOf := func(command, then string) string {
		t.Helper()
		began := time.Now()
		// The first call has the harness watched.
		result := s.run(t, fmt.Sprintf("cd ~/repo; %s; %s >&2; %s >&2; tollrun audit --json", hook("ls"), hook(command), then))
		var report audit
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || !strings.Contains(result.Stderr, `"deny"`) {
			t.Fatalf("%v: %+v", err, result)
		}
		verdict := "not listed"
		for _, denial := range report.Denials {
			if denial.From.After(began) {
				verdict = denial.Verdict + ": " + strings.Join(denial.Reasons, "; ")
			}
		}
		return verdict
	}
	if verdict := verdictOf(obeyed, "true"); !strings.HasPrefix(verdict, "proven") {
		t.Errorf("an obeyed denial is %s", verdict)
	}
	if verdict := verdictOf(ignored, ignored); !strings.HasPrefix(verdict, "violated") {
		t.Errorf("an ignored denial is %s", verdict)
	}
	if seen := stranger.ok(t, "tollrun audit --export /tmp/bundle.$$ && cat /tmp/bundle.$$"); strings.Contains(seen, "HEAD") {
		t.Errorf("a stranger's audit shows: %s", seen)
	}
}

// sandboxedCommandIsContained needs the daemon to serve a mailbox in the user's private home.
func sandboxedCommandIsContained(t *testing.T, s *shell) {
	self, err := os.Executable()
	testutil.Must(t, err)
	host(t, "install", self, s.exchange+"/sandbox")
	if said := s.ok(t, hook("ls")); said != "" {
		t.Fatal(said)
	}
	run := s.exchange + "/sandbox without-sockets $(command -v tollrun) admission run --resource build --label sandboxed --memory 24MiB"
	sandboxed := s.start(t, run+" -- sh -c '"+work+"' sandboxed").running()
	if said, _ := sandboxed.result(); said.Stderr != "" {
		t.Fatal(said.Stderr)
	}
	sandboxed.grow(96).wantExit(protocol.ExitOOM, "its memory limit of 24")
}

// unseenScanIsStopped needs the daemon to read a clone and its project file as
// the user sees them. The remote never answers, so only the daemon can end the scan.
func unseenScanIsStopped(t *testing.T, s *shell) {
	s.ok(t, `umask 077; git clone -q --template= --no-checkout --filter=blob:none -u 'git -c uploadpack.allowFilter=1 upload-pack' file://$HOME/repo ~/partial &&
cd ~/partial && git config remote.origin.uploadpack 'sleep 900 #' && printf '[git]\nmax_lazy_fetches = 1\n' >.tollrun.toml`)
	s.start(t, "cd ~/partial; "+hook("ls")+"; git log -Sneedle; exit").wantExit(128 + int(syscall.SIGTERM))
	testutil.Eventually(t, "the adopted job to complete", func() bool {
		return slices.ContainsFunc(report[[]protocol.Job](t, s, "jobs --all"), func(job protocol.Job) bool {
			return job.Kind == protocol.Adopted && job.Outcome == protocol.Budget
		})
	})
}
