//go:build linux

package jobs

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestTheCommandSeesWhatItWouldHaveSeen(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		e.Write("probe", `#!/bin/bash
printf '[%s]' "$0" "$@"; pwd; umask; ulimit -Sn; nice
env | grep -v -e '^_=' -e _ADMISSION_HELD= | sort
ls /proc/self/fd; cat; cat <&3; echo to-seven >&7
grep -e SigBlk -e SigIgn /proc/self/status
exit 42`)
		run := func(prefix string) testutil.Result {
			return e.Bash(`umask 027; ulimit -Sn 512; trap '' HUP; export ODD=$'a\nb' EMPTY=
				` + prefix + ` ./probe '' 'two words' --help $'\xff\n' -- "$(head -c 100000 /dev/zero | tr '\0' x)" <<<stdin 3<<<three 7>&1`)
		}
		bare, wrapped := run(""), run("tollrun admission run --resource build --")
		if bare != wrapped || bare.Code != 42 {
			cut := func(r testutil.Result) string { return strings.ReplaceAll(r.Stdout, "xxxxxxxxxx", "") + r.Stderr }
			t.Errorf("bare, status %d:\n%s\nwrapped, status %d:\n%s", bare.Code, cut(bare), wrapped.Code, cut(wrapped))
		}
	})
}

func TestAStartedAgentKeepsNoneOfTheCallersDescriptors(t *testing.T) {
	e := newEnv(t, `idle_exit = "1h"`)
	expect(t, e.Bash(`said=$(tollrun admission run --resource build -- true 9>&1)`), 0)
}

func TestAProgramThatCannotStartGivesAShellsStatus(t *testing.T) {
	e := newEnv(t)
	testutil.Must(t, os.Chmod(e.Write("plain", "true"), 0o644))
	e.Write("no-shebang", "exit 7\n")
	e.Write("no-interpreter", "#!/no/such/shell\n")
	e.Write("garbage", "\x00\x01\x02")
	expect(t, e.Run(admit("a", "--", "no-such-program")...), 127, "no-such-program: command not found", "TOLLRUN_ADMISSION_SKIP=1")
	expect(t, e.Run(admit("b", "--", "./plain")...), 126, "permission denied")
	expect(t, e.Run(admit("c", "--", e.Dir)...), 126, "directory")
	expect(t, e.Run(admit("d", "--", "./no-shebang")...), 7)
	expect(t, e.Run(admit("e", "--", "./no-interpreter")...), 127, "interpreter")
	expect(t, e.Run(admit("f", "--", "./garbage")...), 126, "exec format error")
	expect(t, e.Bash(`PATH=$PATH: tollrun own no-shebang`), 7)
}

func TestShowKeepsTheCommandsWordsApart(t *testing.T) {
	e := newEnv(t)
	id := strings.TrimSpace(e.Run("own", "--detach", "--", "sh", "-c", "true; true").Stdout)
	expect(t, e.Run("job", "wait", id), 0)
	if shown := e.Run("job", "show", id).Stdout; !strings.Contains(shown, "sh -c 'true; true'") {
		t.Errorf("got %s", shown)
	}
}

func TestBadUsageIs125AndRunsNothing(t *testing.T) {
	e := newEnv(t)
	for want, args := range map[string][]string{
		`"resource" not set`:        {"admission", "run", "--", "touch", "ran"},
		"not a resource name":       {"admission", "run", "--resource", "a b", "--", "touch", "ran"},
		"no command":                admit("x"),
		"not a size":                admit("x", "--memory", "lots", "--", "touch", "ran"),
		"add a unit":                admit("x", "--memory", "512", "--", "touch", "ran"),
		"not a duration":            admit("x", "--wait", "-1s", "--", "touch", "ran"),
		"longer than zero":          {"own", "--deadline", "0", "--", "touch", "ran"},
		"unknown flag":              {"own", "--resource", "build", "--", "touch", "ran"},
		"one job id, and got none":  {"job", "wait"},
		"one job id, and got a b":   {"job", "logs", "a", "b"},
		"you have no job":           {"job", "wait", "0"},
		"did you mean run?":         {"admission", "runn", "--", "touch", "ran"},
		"did you mean wait?":        {"help", "job", "wiat"},
		`unknown command "nothing"`: {"help", "nothing"},
		"takes no argument":         {"jobs", "all"},
		"powershell, and got csh":   {"completion", "csh"},
	} {
		expect(t, e.Run(args...), 125, want)
	}
	if exists(e, "ran") {
		t.Error("a command ran")
	}
}

func TestTheWrapperDiesOfTheCommandsSignal(t *testing.T) {
	e := newEnv(t)
	for name, sig := range map[string]syscall.Signal{
		"INT": syscall.SIGINT, "KILL": syscall.SIGKILL, "SEGV": syscall.SIGSEGV, "PIPE": syscall.SIGPIPE, "USR1": syscall.SIGUSR1, "QUIT": syscall.SIGQUIT,
	} {
		c := start(e, admit(name, "--", "sh", "-c", "ulimit -c 0; kill -"+name+" $$")...)
		if status := c.wait(); status.Signal() != sig || c.said() != "" {
			t.Errorf("%s: the wrapper ended with %v and said %q", name, status, c.said())
		}
		if job := expectOutcome(e, name, protocol.Signaled); *job.ExitCode != 128+int(sig) {
			t.Errorf("%s: exit code %d", name, *job.ExitCode)
		}
	}
}

func TestASignalToTheWrapperReachesTheCommand(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		c := start(e, admit("traps", "--", "bash", "-c",
			`for s in HUP INT QUIT USR1 USR2 ALRM WINCH; do trap "echo got-$s" $s; done; trap 'exit 5' TERM; echo ready; while :; do read -t 0.05; done`)...)
		c.awaitText("ready")
		for name, sig := range map[string]syscall.Signal{
			"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1,
			"USR2": syscall.SIGUSR2, "ALRM": syscall.SIGALRM, "WINCH": syscall.SIGWINCH,
		} {
			c.signal(sig)
			c.awaitText("got-" + name)
		}
		c.signal(syscall.SIGTERM)
		if status := c.wait(); status.ExitStatus() != 5 || strings.Count(c.said(), "got-") != 7 {
			t.Errorf("ended with %v: %s", status, c.said())
		}
	})
}

func TestWithNoAgentToBeHadTheCommandRunsAsWritten(t *testing.T) {
	e := newEnv(t)
	// Copied by a child: a file that this process holds open while a parallel test forks cannot be run.
	expect(t, e.Bash(`cp "$(command -v tollrun)" alone`), 0)
	result := e.Finish(e.Command(filepath.Join(e.Dir, "alone"), admit("x", "--", "sh", "-c", `echo "[$TOLLRUN_ADMISSION_HELD]"; exit 3`)...))
	expect(t, result, 3, "unmanaged", "not installed beside")
	if result.Stdout != "[]\n" || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("%+v", result)
	}
	expectText(t, e.Run("audit").Stdout, "not installed beside")
}

func TestTheOwnerIsTheConversationThenTheFlagThenTheUser(t *testing.T) {
	e := newEnv(t)
	result := e.Bash(`CLAUDE_CODE_SESSION_ID=c1 tollrun own --owner flag -- true; CODEX_SESSION_ID=x1 tollrun own -- true
		tollrun own --owner flag -- true; tollrun own -- true; id -un 2>/dev/null || id -u`)
	want := []string{"claude-code:c1", "codex:x1", "flag", strings.Fields(result.Stdout)[0]}
	for i, job := range e.Jobs() {
		if job.Owner != want[i] {
			t.Errorf("job %d belongs to %q, want %q", i, job.Owner, want[i])
		}
	}
}

func TestUsersTextStaysTextAndCredentialsAreNotStored(t *testing.T) {
	e := newEnv(t)
	start(e, admit("\x1b]0;title\a", "--owner", "red\x1b[31m\nline", "--", "cat")...)
	e.AwaitJob("it to run", func(job protocol.Job) bool { return job.State == protocol.Running })
	result := e.Run("admission", "run", "--resource", "build", "--wait", "0", "--", "echo", "https://me:hunter2@example.invalid/x")
	id := e.Jobs()[0].ID
	shown := result.Stderr + e.Run("jobs", "--all").Stdout + e.Run("admission", "status").Stdout + e.Run("job", "show", id).Stdout
	expectText(t, shown, `red\x1b[31m\nline`, "echo ***")
	if strings.ContainsAny(shown, "\x1b\a") {
		t.Errorf("a control character reached the terminal: %q", shown)
	}
	expect(t, e.Bash(`! grep -rl hunter2 "$TOLLRUN_HOME"`), 0)
}
