//go:build linux

package admission

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/cli/top"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestTopSteersTheQueueAndRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "1GiB", 1)
	holder, waiter, last := submit(e, "cat"), submit(e, "cat -"), submit(e, "cat - -")
	screen, terminal, err := pty.Open()
	testutil.Must(t, err)
	defer screen.Close()
	defer terminal.Close()
	modes := func() unix.Termios {
		termios, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		testutil.Must(t, err)
		return *termios
	}
	before := modes()
	cmd := e.Command(e.Tollrun, "top")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	testutil.Must(t, cmd.Start())
	defer time.AfterFunc(testutil.Patience, func() { screen.Close() }).Stop()
	press := func(keys, want string) {
		t.Helper()
		_, err := io.WriteString(screen, keys)
		testutil.Must(t, err)
		for shown, chunk := "", make([]byte, 4096); !strings.Contains(shown, want); {
			n, err := screen.Read(chunk)
			shown += string(chunk[:n])
			if err != nil {
				t.Fatalf("no %q after the keys %q: %v\n%q", want, keys, err, shown)
			}
		}
	}

	status := func() protocol.Status { return testutil.JSON[protocol.Status](e, "admission", "status") }

	press("", last.id)
	press("p", "Paused, also")
	if status().Pause == nil {
		t.Error("p did not pause")
	}
	press("p", "admitted again")
	if status().Pause != nil {
		t.Error("p did not resume")
	}
	press("jjjf", "Job "+last.id+" goes first")
	if first := status().Resources[0].Waiters[0]; first.ID != last.id {
		t.Errorf("the first waiter is %+v", first)
	}
	press("jc", "Cancel job "+waiter.id)
	press("y", "is completed")
	press("q", "\x1b[?1049l")
	testutil.Must(t, cmd.Wait())
	if after := modes(); after != before {
		t.Errorf("the terminal was %+v and is left %+v", before, after)
	}
	waiter.await("to be cancelled", func(job protocol.Job) bool { return job.Outcome == protocol.Cancelled })
	_ = waiter.cmd.Wait() // it did not run
	holder.finish(0)
	last.finish(0)
}

func TestTopShowsYieldedJobsAndDenials(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "1GiB", 1)
	yielded := submit(e, "sleep 300 >/dev/null 2>&1 &")
	testutil.Must(t, yielded.cmd.Wait())
	e.Bash(`for tree in 1 2; do
		echo '{"hook_event_name":"PreToolUse","cwd":"/","tool_name":"Bash","tool_input":{"command":"git commit-tree '$tree'"}}' | tollrun hook --adapter codex
	done`)

	var s top.Snapshot
	testutil.Eventually(t, "two denials", func() bool {
		s = testutil.JSON[top.Snapshot](e, "top")
		return len(s.Denials) == 2
	})
	if s.Denials[0].Command != "git commit-tree 2" || s.Denials[0].Verdict == "" {
		t.Errorf("the newest denial is %+v", s.Denials[0])
	}
	if len(s.Unslotted) != 1 || s.Unslotted[0].ID != yielded.id || s.Unslotted[0].State != protocol.Yielded {
		t.Errorf("the jobs without a slot are %+v", s.Unslotted)
	}
	if text := e.Run("top").Stdout; !strings.Contains(text, "1 yielded") || strings.Contains(text, "\x1b") {
		t.Errorf("without a terminal it prints %q", text)
	}
}
