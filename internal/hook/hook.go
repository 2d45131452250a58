// Package hook answers a coding agent's harness before and after it runs a
// shell command.
//
// Package harness turns the payload into a call. The hook judges the call,
// tells the daemon, waits if the command has to take its turn, and replies.
// Whatever goes wrong on the way, the command runs as written and the reply
// says why.
package hook

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/home"
)

const (
	// MaxPayload is the most that is read from a harness, in bytes.
	MaxPayload = 8 << 20
	// TimeLimit bounds reading and judging. With the daemon's answer, it stays
	// inside the ten seconds that init asks for a hook that does not wait.
	TimeLimit = 4 * time.Second
)

// Wanted reports whether tollrun's arguments ask for the hook itself, and not for its help.
func Wanted(args []string) bool {
	return len(args) > 0 && args[0] == "hook" && !slices.Contains(args, "--help") && !slices.Contains(args, "-h")
}

// Main runs the hook with the arguments after "hook". Its exit status is always 0.
func Main(args []string) int {
	// A fatal error of the runtime exits with 2, which harnesses take for a denial. A signal denies nothing.
	debug.SetTraceback("crash")
	layout, noHome := home.User()
	h := handler{home: layout, noHome: noHome, judge: judge, connect: connect, byPerson: runByPerson, limit: TimeLimit, exit: func() { os.Exit(0) }}
	h.run(args, os.Stdin, os.Stdout)
	return 0
}

// A handler is one run of the hook.
type handler struct {
	home     home.Layout
	noHome   error // why there is no home; denials need none
	judge    func(home.Layout, flags, harness.Call) result
	connect  func(home.Layout) sender
	byPerson func() bool
	limit    time.Duration
	exit     func() // ends a run that is stuck, after its reply
}

// run answers one payload. The time limit covers a stdin that never ends and a file
// system that hangs. A timer enforces it, since a second goroutine would slow every run.
func (h handler) run(args []string, stdin io.Reader, stdout io.Writer) {
	f, badFlag := parseFlags(args)
	var send sender
	if h.noHome == nil {
		send = h.connect(h.home)
	}
	if f.session && h.byPerson() {
		f.session, f.refused = false, true
	}
	var known atomic.Pointer[harness.Call]
	known.Store(&harness.Call{Event: harness.Unreadable})
	var once sync.Once
	finish := func(r result, err error) {
		once.Do(func() {
			c := *known.Load()
			if err != nil {
				r.unjudged(c, err)
			}
			h.reply(send, f, c, r, stdout)
		})
	}
	timer := time.AfterFunc(h.limit, func() {
		finish(result{}, fmt.Errorf("the hook reached its time limit of %s", h.limit))
		h.exit()
	})

	var judged result
	err := recovered(func() error {
		c, err := readCall(f.adapter, stdin)
		known.Store(&c)
		switch {
		case badFlag != nil:
			return badFlag
		case err != nil:
			return fmt.Errorf("cannot use the hook's input: %w", err)
		case c.Event == harness.BeforeCommand && !c.WindowsShell():
			c.NoRewrite = c.NoRewrite || h.noHome != nil
			judged = h.judge(h.home, f, c)
		}
		return nil
	})
	timer.Stop()
	finish(judged, err)
}

func (h handler) reply(send sender, f flags, c harness.Call, r result, stdout io.Writer) {
	// If the harness has stopped reading, there is nobody to tell.
	show := func(line string) { _, _ = stdout.Write(f.adapter.Progress(c, line)) }
	if f.refused {
		r.warn("tollrun refused --session: this is a person's shell, and all that it starts would be put under limits. " +
			"To run an agent as a session: tollrun session -- COMMAND")
	}
	if h.noHome != nil {
		r.warn("tollrun keeps no record and queues nothing: " + h.noHome.Error())
	} else if err := recovered(func() error { return h.report(send, f, c, &r, show) }); err != nil {
		r.warn("tollrun: " + err.Error())
	}
	_, _ = stdout.Write(f.adapter.Reply(c, r.Answer))
}

func readCall(adapter harness.Harness, stdin io.Reader) (harness.Call, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, MaxPayload+1))
	if err == nil && len(data) > MaxPayload {
		err = fmt.Errorf("it is larger than %d MiB", MaxPayload>>20)
	}
	if err != nil {
		return harness.Call{Event: harness.Unreadable}, err
	}
	return adapter.Read(data)
}

// recovered turns a panic into an error.
func recovered(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error (panic): %v", cause)
		}
	}()
	return work()
}
