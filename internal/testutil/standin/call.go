//go:build unix

package standin

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"sync"
	"syscall"
	"time"
)

// Input is one use of the shell tool.
type Input struct {
	Command    string
	Dir        string // the harness's by default
	Background bool   // PostToolUse follows the start at once
	// Timeout moves a foreground call to the background, where it runs on. Zero is never.
	Timeout time.Duration
	// Prompt, if set, is a permission prompt after PreToolUse. It may block, and false refuses the call.
	Prompt func() bool
}

// Result is how a call ended.
type Result struct {
	Said
	Output  string // the last 64 KiB of stdout and stderr
	Code    int    // 128+N after signal N; -1 if it did not run, or if Err is set
	Denied  bool
	Command string        // the text that ran, after any rewrite
	Hooked  time.Duration // how long PreToolUse took
	Took    time.Duration // how long the shell ran
	Err     error         // ErrGone, or what Options.Fail heard
}

// A Call is a shell call or a helper that is under way.
type Call struct {
	harness       *Harness
	name          string
	started, done chan struct{}
	markStarted   func()

	mu          sync.Mutex
	result      Result
	pid         int
	shell       int // the request that started it
	current     int // the same for the child that runs now, which may be a hook
	interrupted bool
}

// Run makes a foreground call and waits for it.
func (h *Harness) Run(command string) Result { return h.Start(command).Wait() }

// Start makes a foreground call, and returns before PreToolUse does.
func (h *Harness) Start(command string) *Call { return h.Begin(Input{Command: command}) }

// Background makes a call with run_in_background, and returns before PreToolUse does.
func (h *Harness) Background(command string) *Call {
	return h.Begin(Input{Command: command, Background: true})
}

// Begin makes any call, and returns before PreToolUse does.
func (h *Harness) Begin(in Input) *Call {
	c := h.newCall(in.Command)
	go func() {
		defer c.finish()
		_ = c.run(in) // the result holds it
	}()
	return c
}

// Helper starts sh -c command as an MCP server is started: with no hook, in
// the harness's own process group, and with a stdin that ends when the harness does.
func (h *Harness) Helper(command string) *Call {
	c := h.newCall(command)
	go func() {
		defer c.finish()
		if helper, err := c.startShell(spawn{Argv: []string{"sh", "-c", command}, Server: true}); err == nil {
			_, _ = c.shellExit(helper) // the result holds both
		}
	}()
	c.PID()
	return c
}

// Time runs a program as a hook is run, but with no shell before it and with a file as its stdin.
// The result has its output, its status and how long it took.
func (h *Harness) Time(argv []string, inputFile string) Result {
	exit, err := h.link.ask(request{Spawn: &spawn{Argv: argv, Vars: h.hookVars(), InputFile: inputFile}})
	if err != nil {
		return Result{Code: -1, Err: err}
	}
	return Result{Output: exit.Output, Code: exit.Code, Took: exit.Took}
}

func (h *Harness) newCall(name string) *Call {
	c := &Call{harness: h, name: name, started: make(chan struct{}), done: make(chan struct{}), result: Result{Code: -1}}
	c.markStarted = sync.OnceFunc(func() { close(c.started) })
	return c
}

// PID waits for the call's shell to start and returns its pid, or 0 if the call ended without one.
func (c *Call) PID() int {
	c.harness.await("the start of "+c.name, c.started)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pid
}

// Started is closed when PID would return.
func (c *Call) Started() <-chan struct{} { return c.started }

// Done is closed when the shell has exited and the hooks have run.
func (c *Call) Done() <-chan struct{} { return c.done }

// Wait waits until the call is done.
func (c *Call) Wait() Result {
	c.harness.await("the end of "+c.name, c.done)
	return c.SoFar()
}

// SoFar is the result of a call that may still run: its output, and what its hooks have said.
func (c *Call) SoFar() Result {
	c.mu.Lock()
	result, shell := c.result, c.shell
	c.mu.Unlock()
	if shell != 0 && result.Code == -1 {
		now, _ := c.harness.link.ask(request{Child: shell}) // empty if the harness is gone
		result.Output = now.Output
	}
	return result
}

// Interrupt is the user's Esc: SIGTERM to the hook that waits, or to the shell's process group.
func (c *Call) Interrupt() { c.Signal(syscall.SIGTERM) }

// Signal is Interrupt with another signal.
func (c *Call) Signal(signal syscall.Signal) {
	c.mu.Lock()
	c.interrupted = true
	child := cmp.Or(c.shell, c.current)
	c.mu.Unlock()
	_, _ = c.harness.link.ask(request{Child: child, Signal: signal}) // the result tells if the harness is gone
}

func (c *Call) run(in Input) error {
	p := payload{Event: "PreToolUse", Tool: "Bash", Call: "toolu_" + rand.Text()[:12], Dir: in.Dir,
		Input: toolInput{in.Command, in.Timeout.Milliseconds(), in.Background}}
	before, err := c.hook(p)
	denied := before.Specific.Decision == "deny"
	c.update(func(r *Result) { r.Denied = denied })
	if err != nil || denied || in.Prompt != nil && !in.Prompt() || c.wasInterrupted() {
		return err
	}
	p.Input.Command = cmp.Or(before.Specific.Updated.Command, in.Command)
	c.update(func(r *Result) { r.Command = p.Input.Command })
	script := "shopt -u extglob 2>/dev/null || true && eval " + quote(p.Input.Command) + " < /dev/null && pwd -P >| /dev/null"
	shell, err := c.startShell(spawn{Argv: []string{"bash", "-c", script}, Vars: c.harness.ids(), Dir: in.Dir, Session: true})
	if err != nil {
		return err
	}

	var exit event
	var exitErr error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		exit, exitErr = c.shellExit(shell)
	}()
	defer func() { <-exited }()
	var moved <-chan time.Time
	if in.Timeout > 0 {
		moved = time.After(in.Timeout)
	}
	p.Event, p.Response = "PostToolUse", &toolResponse{Task: "b" + p.Call[6:]}
	if !in.Background {
		select {
		case <-moved:
			p.Response.TimedOut = p.Input.Timeout
		case <-exited:
			if exitErr != nil {
				return exitErr
			}
			p.Response, p.Duration = &toolResponse{Stdout: exit.Output}, exit.Took.Milliseconds()
			if exit.Code != 0 {
				p.Event, p.Response, p.Error = "PostToolUseFailure", nil, fmt.Sprintf("Exit code %d\n%s", exit.Code, exit.Output)
			}
		}
	}
	_, err = c.hook(p)
	return err
}

// A child is a process of the harness that has started.
type child struct {
	id, pid int
	events  <-chan event
}

func (c *Call) spawn(s spawn) (child, error) {
	id, events := c.harness.link.send(request{Spawn: &s})
	started, err := c.nextEvent(child{events: events})
	c.mu.Lock()
	c.current = id
	missed := c.interrupted && c.shell == 0
	c.mu.Unlock()
	if missed {
		c.Interrupt()
	}
	return child{id, started.PID, events}, err
}

// nextEvent waits for a child to start, or then to exit.
func (c *Call) nextEvent(ch child) (event, error) {
	e, err := c.harness.link.next(ch.events)
	if err != nil {
		c.harness.fail(err)
		c.update(func(r *Result) { r.Err = err })
	}
	return e, err
}

func (c *Call) startShell(s spawn) (child, error) {
	shell, err := c.spawn(s)
	if err != nil {
		return shell, err
	}
	c.harness.mu.Lock()
	c.harness.sessions = append(c.harness.sessions, shell.pid)
	c.harness.mu.Unlock()
	c.mu.Lock()
	c.pid, c.shell = shell.pid, shell.id
	c.mu.Unlock()
	c.markStarted()
	return shell, nil
}

func (c *Call) shellExit(shell child) (event, error) {
	exit, err := c.nextEvent(shell)
	if err == nil {
		c.update(func(r *Result) { r.Output, r.Code, r.Took = exit.Output, exit.Code, exit.Took })
	}
	return exit, err
}

func (c *Call) update(change func(*Result)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.result)
}

func (c *Call) wasInterrupted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.interrupted
}

func (c *Call) finish() {
	c.markStarted()
	close(c.done)
}
