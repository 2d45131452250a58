//go:build unix

package standin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The hook lines. They find tollrun on the PATH in Options.Vars.
const (
	// SessionLine begins a session, and lets a check wait in the hook. Its shell stays, as that of init's line does.
	SessionLine = "tollrun hook --adapter claude-code --session --wait 10m; exit $?"
	// PlainLine begins none, so a check takes a turn only if the config has it rewritten.
	PlainLine = "exec tollrun hook --adapter claude-code"
	// NoHook is a harness without tollrun.
	NoHook = "none"
)

// idVariable is in the environment of all that descends from one stand-in.
const idVariable = "STAND_IN_ID"

// Options describe a harness. Nothing is inherited from the caller's environment.
type Options struct {
	Dir       string
	Vars      []string // the whole environment
	HookLine  string   // run by sh -c; SessionLine by default
	Session   string   // the conversation's id; random by default
	OutputDir string   // where the output of calls is written; /tmp by default

	// User, if set, is who it runs as. Dir and the daemon must be open to that user.
	User *syscall.Credential
	// Launch, if set, makes the command that runs argv, as in a container or a systemd
	// scope. It must pass stdin and stdout through, and set Dir and Vars itself.
	Launch func(argv []string) *exec.Cmd

	// Patience bounds each wait. Zero waits for ever.
	Patience time.Duration
	// Fail hears, on any goroutine, of a wait that ran out, a child that did not
	// start, and a hook that did not exit 0 with a well-formed reply. Close returns the same.
	Fail func(error)
}

// A Harness is one running stand-in. Its methods may be called from several goroutines.
type Harness struct {
	PID      int    // as the harness itself sees it
	Session  string // the conversation's id
	Greeting Said   // the answer to SessionStart

	options Options
	id      string
	link    *link
	outputs string
	kill    func()
	exited  <-chan struct{}

	mu       sync.Mutex
	closed   bool
	failures []error
	sessions []int // the leaders of its calls
}

// Start starts a harness and runs its SessionStart hook. The caller must Close it.
func Start(o Options) (*Harness, error) {
	h, argv, err := prepare(o)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = o.Dir, append(slices.Clone(o.Vars), idVariable+"="+h.id)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: o.User}
	if o.Launch != nil {
		cmd = o.Launch(argv)
	} else if _, err := os.Stat("/proc/self/exe"); err == nil && o.User != nil {
		cmd.Path = "/proc/self/exe" // go test builds in a directory that is closed to others
	}
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	events, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = childEnd, os.Stderr
	err = cmd.Start()
	childEnd.Close()
	if err != nil {
		events.Close()
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // being killed is one of its uses
		close(exited)
	}()
	h.exited = exited
	h.kill = func() { _ = cmd.Process.Kill() }
	if o.Launch != nil {
		h.kill = func() { h.link.send(request{Spawn: &spawn{Argv: []string{"sh", "-c", "kill -KILL $PPID"}}}) }
	}
	return h, h.begin(connect(requests, events))
}

// Nest starts a second harness from a foreground call of this one, whose environment it inherits.
func (h *Harness) Nest(o Options) (*Harness, error) {
	o.Dir, o.HookLine = cmp.Or(o.Dir, h.options.Dir), cmp.Or(o.HookLine, h.options.HookLine)
	o.Patience, o.Fail = h.options.Patience, h.fail
	inner, argv, err := prepare(o)
	if err != nil {
		return nil, err
	}
	in, out := filepath.Join(h.outputs, inner.id+".in"), filepath.Join(h.outputs, inner.id+".out")
	if err := errors.Join(syscall.Mkfifo(in, 0o666), syscall.Mkfifo(out, 0o666), os.Chmod(in, 0o666), os.Chmod(out, 0o666)); err != nil {
		return nil, err
	}
	var text strings.Builder
	for _, word := range slices.Concat([]string{"env", idVariable + "=" + inner.id}, o.Vars, argv) {
		text.WriteString(quote(word) + " ")
	}
	call := h.Begin(Input{Command: text.String() + "<" + quote(in) + " >" + quote(out), Dir: o.Dir})
	if call.PID() == 0 {
		return nil, fmt.Errorf("the inner harness did not start: %+v", call.Wait())
	}
	requests, err := os.OpenFile(in, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	events, err := os.Open(out)
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	inner.exited = call.Done()
	inner.kill = func() { _ = syscall.Kill(inner.PID, syscall.SIGKILL) }
	return inner, inner.begin(connect(requests, events))
}

func prepare(o Options) (*Harness, []string, error) {
	o.HookLine = cmp.Or(o.HookLine, SessionLine)
	h := &Harness{options: o, id: rand.Text(), Session: cmp.Or(o.Session, "stand-in-"+strings.ToLower(rand.Text()[:8]))}
	self, err := os.Executable()
	return h, []string{self, marker, cmp.Or(o.OutputDir, "/tmp")}, err
}

func (h *Harness) begin(l *link, hello event, err error) error {
	if err != nil {
		return err
	}
	h.link, h.PID, h.outputs = l, hello.PID, hello.Dir
	h.Greeting = h.event(payload{Event: "SessionStart", Source: "startup"})
	return nil
}

// Owner is the Owner of this conversation's jobs.
func (h *Harness) Owner() string { return "claude-code:" + h.Session }

// Hold makes the harness itself take that much more memory.
func (h *Harness) Hold(mebibytes int) {
	_, err := h.link.ask(request{Hold: mebibytes})
	h.fail(err)
}

// Alive reports whether the harness answers. A frozen one makes it wait.
func (h *Harness) Alive() bool {
	_, err := h.link.ask(request{})
	return err == nil
}

// EndTurn runs the Stop hook.
func (h *Harness) EndTurn() Said { return h.event(payload{Event: "Stop"}) }

// Exit runs the SessionEnd hook and exits. Children are left running.
func (h *Harness) Exit() Said {
	said := h.event(payload{Event: "SessionEnd", Reason: "other"})
	h.link.requests.Close()
	h.await("the harness to exit", h.link.gone)
	return said
}

// Kill ends the harness alone, with SIGKILL. No hook runs.
func (h *Harness) Kill() {
	select {
	case <-h.link.gone:
	default:
		h.kill()
		h.await("the harness to die", h.link.gone)
	}
}

// Close ends the harness and what is left of its calls and helpers, and returns all that failed.
func (h *Harness) Close() error {
	h.Kill()
	h.link.requests.Close()
	h.mu.Lock()
	h.closed = true
	sessions, failures := append(h.sessions, h.PID), h.failures
	h.mu.Unlock()
	killLeftovers(sessions, idVariable+"="+h.id)
	h.await("the harness to be reaped", h.exited)
	return errors.Join(append(failures, os.RemoveAll(h.outputs))...)
}

func (h *Harness) fail(err error) {
	if err == nil || errors.Is(err, ErrGone) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return
	}
	h.failures = append(h.failures, err)
	if h.options.Fail != nil {
		h.options.Fail(err)
	}
}

func (h *Harness) await(what string, done <-chan struct{}) bool {
	var late <-chan time.Time
	if h.options.Patience > 0 {
		late = time.After(h.options.Patience)
	}
	select {
	case <-done:
		return true
	case <-late:
		h.fail(errors.New("timed out waiting for " + what))
		return false
	}
}

// quote makes one shell word, as Claude Code does.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'" }
