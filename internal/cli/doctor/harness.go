package doctor

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

func (d *doctor) harnesses() (checks []Check) {
	var unwired []Check
	for _, h := range harness.All() {
		wirings := h.Inspect(d.site)
		if len(wirings) == 0 {
			if h.Installed(d.site) {
				unwired = append(unwired, warn(h.Name, h.Title+" is installed, but its commands are not guarded here", h.InitCommand(d.site.Scope())))
			}
			continue
		}
		checks = append(checks, d.wiring(h, wirings)...)
		if trust, needed := d.trust(h, wirings); needed {
			checks = append(checks, trust)
		}
		if h.Sandboxed {
			checks = append(checks, d.grant(h))
		}
	}
	if len(checks) == 0 {
		checks = []Check{fail("harnesses", "none calls tollrun here", d.site.Scope().InitCommand())}
	}
	return append(checks, unwired...)
}

func (d *doctor) wiring(h harness.Harness, wirings []harness.Wiring) (checks []Check) {
	if step := h.Ignored(d.site); step != "" {
		return []Check{fail(h.Name, h.Title+" does not run the hook", step)}
	}
	for _, w := range wirings {
		file, rewire := d.site.Short(w.Path), h.InitCommand(w.Scope)
		switch {
		case w.Unreadable != nil:
			checks = append(checks, fail(h.Name, file+": "+w.Unreadable.Error(), "Correct the file, then run: "+rewire))
		case w.Stale:
			checks = append(checks, fail(h.Name, file+" was written for another tollrun than "+d.site.Bin, rewire))
		case w.Old:
			checks = append(checks, warn(h.Name, file+" has the hooks of an earlier release: a crash of tollrun would block the shell, and the oldest make no check wait", rewire))
		case len(w.Unhandled) > 0:
			checks = append(checks, fail(h.Name, file+" has no hook for "+strings.Join(w.Unhandled, ", "), rewire))
		case w.ShortTimeout:
			checks = append(checks, fail(h.Name, "the timeout in "+file+" ends a wait early, and the command then runs out of turn", rewire))
		case w.ByHand:
			checks = append(checks, warn(h.Name, file+" has a hook that init did not write, so it was not tried, and may be unable to make a check wait", "Remove that hook, then run: "+rewire))
		default:
			checks = append(checks, d.tryHook(h, w))
		}
	}
	return checks
}

// tryHook plays the harness.
func (d *doctor) tryHook(h harness.Harness, w harness.Wiring) Check {
	const command = "git commit-tree HEAD^{tree}"
	file := d.site.Short(w.Path)
	subject := "the hook in " + file
	switch w.Scope {
	case harness.Plugin:
		subject = file + " enables the plugin, and this release's line for it"
	case harness.Managed:
		subject = file + " calls tollrun, and this release's line for it"
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", w.Line)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = d.site.Root, bytes.NewReader(h.Sample(command, d.site.Root)), time.Second
	// With no home the hook reaches no daemon: it begins no session, and its denial stays out of the audit.
	cmd.Env = append(os.Environ(), home.Variable+"="+os.DevNull, "PATH="+os.Getenv("PATH")+":"+d.site.LinkDir())
	out, err := cmd.Output()
	if err != nil {
		return fail(h.Name, subject+" failed: "+err.Error(), "Install tollrun again, then run: "+w.Scope.InitCommand())
	}
	switch reading := h.ReadReply(out, 0, command); {
	case !reading.Runs:
		return ok(h.Name, subject+" denied a trial command")
	case w.Scope != harness.User && !d.site.Findable():
		return fail(h.Name, subject+" cannot find tollrun", "Put tollrun on PATH, or run: "+w.Scope.InitCommand())
	case strings.Contains(reading.Diagnostic, harness.FailedMessage):
		return fail(h.Name, subject+" failed", "Install tollrun again, then run: "+w.Scope.InitCommand())
	}
	return fail(h.Name, subject+" let git commit-tree pass",
		"Unset TOLLRUN_ALLOW_COMMIT_TREE and HARNERY_ALLOW_COMMIT_TREE, then see: tollrun explain 'git commit-tree HEAD'")
}

func (d *doctor) grant(h harness.Harness) Check {
	name, mailbox := h.Name+" sandbox", d.site.Short(d.site.Mailbox)
	if step := h.MissingGrant(d.site); step != "" {
		return warn(name, mailbox+" is not granted, so tollrun job wait and tollrun admission run do not work inside the sandbox", step)
	}
	if _, err := os.Stat(d.site.Mailbox); err != nil {
		return warn(name, mailbox+" is granted, but a sandbox cannot make it", "mkdir -p -m 700 "+harness.ShellWord(d.site.Mailbox))
	}
	if d.unreached != nil {
		return warn(name, mailbox+" is granted, but no daemon serves it", "Fix the daemon first.")
	}
	if err := d.tryMailbox(); err != nil {
		return warn(name, fmt.Sprintf("%s is granted, but does not work: %v", mailbox, err), "Remove that directory, then run: tollrun init")
	}
	return ok(name, mailbox+" is granted, and the daemon answers there")
}

// tryMailbox names the mailbox to the daemon, as the hook does, and then asks through it.
func (d *doctor) tryMailbox() error {
	event := protocol.HookEvent{Moment: protocol.NoMoment, Mailbox: d.site.Mailbox}
	if _, err := d.client.Ask(protocol.Request{Op: protocol.OpHook, Hook: &event}, patience); err != nil {
		return err
	}
	conn, err := client.DialMailbox(d.site.Mailbox)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err = conn.Call(protocol.Request{Op: protocol.OpStatus})
	return err
}
