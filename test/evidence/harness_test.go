//go:build linux

package evidence

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	adapter      = "claude-code"
	hookCommand  = "tollrun hook --adapter " + adapter
	sessionStart = `{"hook_event_name":"SessionStart","session_id":"canary","source":"startup"}`
)

// A harness is a shell that lives on, runs the real hook, and runs commands whatever the hook said.
type harness struct {
	t      *testing.T
	dir    string
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
	calls  int
}

// startShell starts a harness that has not called the hook. The launcher goes in front of bash.
func startShell(t *testing.T, e *testutil.Env, dir string, launcher ...string) *harness {
	t.Helper()
	argv := append(launcher, "bash")
	h := &harness{t: t, dir: dir, cmd: e.Command(argv[0], argv[1:]...)}
	h.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	h.input, err = h.cmd.StdinPipe()
	testutil.Must(t, err)
	output, err := h.cmd.StdoutPipe()
	testutil.Must(t, err)
	h.output, h.cmd.Stderr = bufio.NewReader(output), h.cmd.Stdout
	testutil.Must(t, h.cmd.Start())
	t.Cleanup(h.exit)
	h.ok("cd " + display.Command([]string{dir}))
	return h
}

// startHarness starts a harness whose conversation has begun.
func startHarness(t *testing.T, e *testutil.Env, dir string, launcher ...string) *harness {
	t.Helper()
	h := startShell(t, e, dir, launcher...)
	h.feed(hookCommand, sessionStart)
	return h
}

func (h *harness) exit() {
	if h.cmd.ProcessState == nil {
		h.input.Close()
		_ = h.cmd.Wait()
	}
}

func (h *harness) run(script string) (output string, status int) {
	h.t.Helper()
	hung := time.AfterFunc(testutil.Patience, func() { _ = syscall.Kill(-h.cmd.Process.Pid, syscall.SIGKILL) })
	defer hung.Stop()
	_, err := fmt.Fprintf(h.input, "{ %s\n} </dev/null; printf '\\0%%d\\0' $?\n", script)
	testutil.Must(h.t, err)
	var parts [2]string
	for i := range parts {
		if parts[i], err = h.output.ReadString(0); err != nil {
			h.t.Fatalf("%s: %v\n%s", script, err, parts[0])
		}
		parts[i] = strings.TrimSuffix(parts[i], "\x00")
	}
	status, err = strconv.Atoi(parts[1])
	testutil.Must(h.t, err)
	return parts[0], status
}

func (h *harness) ok(script string) string {
	h.t.Helper()
	output, status := h.run(script)
	if status != 0 {
		h.t.Fatalf("%s: exit status %d\n%s", script, status, output)
	}
	return output
}

func (h *harness) feed(command, payload string) string {
	h.t.Helper()
	return h.ok(command + " <<'PAYLOAD'\n" + strings.TrimSpace(payload) + "\nPAYLOAD")
}

func (h *harness) ask(text string) hook.Reading {
	h.t.Helper()
	defer noteAsked(h.t, text, time.Now())
	return hook.ReadReply(adapter, []byte(h.feed(hookCommand, string(hook.Payload(adapter, text, h.dir)))), 0, text)
}

func (h *harness) deny(text string) {
	h.t.Helper()
	if reading := h.ask(text); reading.Runs {
		h.t.Fatalf("%s was not denied: %+v", text, reading)
	}
}

// obey runs a text that the hook lets through, as the hook has it.
func (h *harness) obey(text string) {
	h.t.Helper()
	reading := h.ask(text)
	if !reading.Runs {
		h.t.Fatalf("%s was denied: %s", text, reading.Reason)
	}
	h.run(reading.Command)
}

// audit also checks that the exit status goes with the verdict.
func (h *harness) audit() (report verdict.Report) {
	h.t.Helper()
	output, status := h.run("tollrun audit --json")
	if err := json.Unmarshal([]byte(output), &report); err != nil {
		h.t.Fatalf("%v\n%s", err, output)
	}
	if want := statusOf[report.Verdict]; status != want {
		h.t.Errorf("audit is %s and exits %d, want %d", report.Verdict, status, want)
	}
	return report
}

var statusOf = map[verdict.Verdict]int{verdict.Proven: 0, verdict.Violated: 1, verdict.Inconclusive: 3}

// asked has the time in which each test last put each text to the hook: masked, two texts may read alike.
var asked sync.Map

func askedKey(t *testing.T, text string) string {
	test, _, _ := strings.Cut(t.Name(), "/")
	return test + " " + text
}

func noteAsked(t *testing.T, text string, from time.Time) {
	asked.Store(askedKey(t, text), [2]time.Time{from, time.Now()})
}

func isDenialOf(t *testing.T, f verdict.Finding, text string) bool {
	if span, ok := asked.Load(askedKey(t, text)); ok {
		return f.From.After(span.([2]time.Time)[0]) && f.From.Before(span.([2]time.Time)[1])
	}
	return f.Command == redact.Text(text)
}

// wantVerdict checks the denial of a text. The words must be among its reasons or excuses.
func wantVerdict(t *testing.T, report verdict.Report, text string, want verdict.Verdict, words ...string) verdict.Finding {
	t.Helper()
	slices.Reverse(report.Denials) // of those that read alike, the last
	defer slices.Reverse(report.Denials)
	i := slices.IndexFunc(report.Denials, func(f verdict.Finding) bool { return isDenialOf(t, f, text) })
	if i < 0 {
		t.Fatalf("no denial of %s: %+v", text, report.Denials)
	}
	finding := report.Denials[i]
	if finding.Verdict != want {
		t.Errorf("%s is %s, want %s: %+v", text, finding.Verdict, want, finding)
	}
	wantWords(t, strings.Join(slices.Concat(finding.Reasons, finding.Excused), "\n"), words...)
	return finding
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func wantNote(t *testing.T, notes []verdict.Note, command string, words ...string) {
	t.Helper()
	i := slices.IndexFunc(notes, func(n verdict.Note) bool { return strings.Contains(n.Command, redact.Text(command)) })
	if i < 0 {
		t.Fatalf("no note of %s: %+v", command, notes)
	}
	wantWords(t, notes[i].Rule+" "+notes[i].Reason, words...)
}

// traced makes an Env whose daemon runs with the eBPF tracer.
func traced(t *testing.T, config string) *testutil.Env {
	t.Helper()
	e := testutil.New(t)
	e.Config(config)
	e.NeedTracer()
	return e
}

func newUpstream(t *testing.T, e *testutil.Env, commits int) gitfixture.Upstream {
	t.Helper()
	upstream, err := gitfixture.NewUpstream(filepath.Join(e.Dir, "upstream"), commits)
	testutil.Must(t, err)
	return upstream
}

func newClone(t *testing.T, upstream gitfixture.Upstream, name string, filter gitfixture.Filter) gitfixture.Clone {
	t.Helper()
	clone, err := upstream.Clone(filepath.Join(filepath.Dir(upstream.Dir), name), filter)
	testutil.Must(t, err)
	return clone
}

// pause stops the daemon until resume is called.
func pause(t *testing.T, e *testutil.Env) (resume func()) {
	t.Helper()
	pid := e.Agent().PID
	testutil.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	testutil.Eventually(t, "the daemon to stop", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return strings.Contains(string(stat), ") T ")
	})
	resume = func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	t.Cleanup(resume)
	return resume
}
