// Package hook answers a coding daemon's harness before and after it runs a
// shell command.
//
// An adapter turns the harness's payload into a call, the guard judges it, the
// daemon is told, and the adapter turns the answer into the harness's reply.
// Whatever goes wrong on the way, the command runs as written and the reply
// says why.
package hook

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/internal/home"
)

const (
	// MaxPayload is the most that is read from a harness, in bytes.
	MaxPayload = 8 << 20
	// TimeLimit bounds reading and judging. With the wait for the daemon, it
	// stays inside the ten seconds that init asks harnesses to allow.
	TimeLimit = 4 * time.Second
)

// Wanted reports whether tollrun's arguments ask for the hook itself, and not for its help.
func Wanted(args []string) bool {
	return len(args) > 0 && args[0] == "hook" && !slices.Contains(args, "--help") && !slices.Contains(args, "-h")
}

// Main runs the hook with the arguments after "hook". Its exit status is always 0.
func Main(args []string) int {
	// The runtime's fatal errors cannot be recovered and exit with exitBlock. A signal blocks nothing.
	debug.SetTraceback("crash")
	growStack(false)
	layout, homeless := home.User()
	h := handler{home: layout, homeless: homeless, judge: judge, connect: openLine, limit: TimeLimit}
	_, _ = os.Stdout.Write(h.reply(args, os.Stdin)) // nobody is left to tell of a failure
	return 0
}

// A handler is one run of the hook.
type handler struct {
	home     home.Layout
	homeless error // why there is no home; denials need none
	judge    func(home.Layout, adapter, call) ruling
	connect  func(home.Layout) teller
	limit    time.Duration
}

func (h handler) reply(args []string, stdin io.Reader) []byte {
	a, badFlag := parseFlags(args)
	var tell teller
	if h.homeless == nil {
		tell = h.connect(h.home)
	}
	c, r := h.decide(a, badFlag, stdin)
	if h.homeless != nil {
		r.warn("tollrun keeps no record and queues nothing: " + h.homeless.Error())
	} else if err := contain(func() error { return h.report(tell, a, c, &r) }); err != nil {
		r.warn("tollrun: " + err.Error())
	}
	return a.encode(c, r.answer)
}

// decide reads and judges the call within the time limit, which also covers a
// stdin that never ends and a file system that hangs.
func (h handler) decide(a adapter, badFlag error, stdin io.Reader) (call, ruling) {
	var known atomic.Pointer[call]
	known.Store(&call{event: unreadable})
	var judged ruling
	done := make(chan error, 1)
	go func() {
		growStack(false)
		done <- contain(func() error {
			c, err := readCall(a, stdin)
			known.Store(&c)
			switch {
			case badFlag != nil:
				return badFlag
			case err != nil:
				return fmt.Errorf("cannot use the hook's input: %w", err)
			case c.event == beforeCommand && !c.windowsShell():
				c.denyOnly = c.denyOnly || h.homeless != nil
				judged = h.judge(h.home, a, c)
			case c.event == permissionPrompt:
				judged.approve = approves(c)
			}
			return nil
		})
	}()

	var err error
	select {
	case err = <-done:
	case <-time.After(h.limit):
		err = fmt.Errorf("the hook reached its time limit of %s", h.limit)
	}
	c := *known.Load()
	if err != nil {
		var failed ruling
		failed.fault(c, err)
		return c, failed
	}
	return c, judged
}

func readCall(a adapter, stdin io.Reader) (call, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, MaxPayload+1))
	if err == nil && len(data) > MaxPayload {
		err = fmt.Errorf("it is larger than %d MiB", MaxPayload>>20)
	}
	if err != nil {
		return call{event: unreadable}, err
	}
	payload, err := parseObject(data)
	if err != nil {
		return call{event: unreadable}, err
	}
	return a.readPayload(payload)
}

func (a adapter) readPayload(payload object) (call, error) {
	c, err := a.decode(payload)
	if c.harness == "" {
		c.harness = a.name
	}
	// Another dialect's "allow" would override Claude Code's rules.
	c.denyOnly = c.denyOnly || a.name != claudeName && sentByClaude(payload)
	if !filepath.IsAbs(c.dir) && !windowsPath(c.dir) {
		own, _ := os.Getwd() // without it, only the rules that need no repository apply
		c.dir = within(own, c.dir)
	}
	c.id = c.shortID()
	return c, err
}

// parseFlags returns an adapter even with an error: the diagnostic has to be
// said in some dialect, and Claude Code's is the most widely understood.
func parseFlags(args []string) (adapter, error) {
	var name string
	var unknown error
	for i := 0; i < len(args); i++ {
		if value, ok := strings.CutPrefix(args[i], "--adapter="); ok {
			name = value
		} else if args[i] != "--adapter" {
			unknown = errors.Join(unknown, fmt.Errorf("the hook takes only --adapter NAME, not %q", args[i]))
		} else if i++; i < len(args) {
			name = args[i]
		}
	}
	a, err := findAdapter(name)
	if err != nil {
		a = claude()
	}
	return a, errors.Join(unknown, err)
}

// contain turns a panic into an error.
func contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error (panic): %v", cause)
		}
	}()
	return work()
}

// growStack makes the goroutine's stack grow once, while it is empty. Doubling
// it step by step, deep inside the parsers, is a twentieth of the hook's run.
//
//go:noinline
func growStack(touch bool) {
	if touch {
		var frame [24 << 10]byte
		runtime.KeepAlive(&frame)
	}
}
