package doctor

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/cli/setup"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
)

func (d *doctor) harnesses() (checks []Check) {
	var unwired []Check
	for _, h := range setup.Harnesses() {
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
		if h.Sandboxed() {
			checks = append(checks, d.grant(h))
		}
	}
	if len(checks) == 0 {
		checks = []Check{fail("harnesses", "none calls tollrun here", d.site.Scope().InitCommand())}
	}
	return append(checks, unwired...)
}

func (d *doctor) wiring(h setup.Harness, wirings []setup.Wiring) (checks []Check) {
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
		case len(w.Unhandled) > 0:
			checks = append(checks, fail(h.Name, file+" has no hook for "+strings.Join(w.Unhandled, ", "), rewire))
		case w.ByHand:
			checks = append(checks, warn(h.Name, file+" has a hook that init did not write, so it was not tried", "Remove that hook, then run: "+rewire))
		default:
			checks = append(checks, d.tryHook(h, file, w.Line))
		}
	}
	return checks
}

// tryHook plays the harness. line is never a repository's own text: it is what init would write.
func (d *doctor) tryHook(h setup.Harness, file, line string) Check {
	const command = "git commit-tree HEAD^{tree}"
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = d.site.Root, bytes.NewReader(hook.Payload(h.Name, command, d.site.Root)), time.Second
	// A denial needs no daemon, and with no home this one stays out of the audit.
	cmd.Env = append(os.Environ(), home.Variable+"="+os.DevNull)
	out, err := cmd.Output()
	if err != nil {
		return fail(h.Name, "the hook in "+file+" failed: "+err.Error(), "Install tollrun again, then run: tollrun init")
	}
	if hook.ReadReply(h.Name, out, 0, command).Runs {
		return fail(h.Name, "the hook in "+file+" let git commit-tree pass",
			"Unset TOLLRUN_ALLOW_COMMIT_TREE and HARNERY_ALLOW_COMMIT_TREE, then see: tollrun explain 'git commit-tree HEAD'")
	}
	return ok(h.Name, "the hook in "+file+" denied a trial command")
}

func (d *doctor) grant(h setup.Harness) Check {
	name, mailbox := h.Name+" sandbox", d.site.Short(d.site.Mailbox)
	if step := h.MissingGrant(d.site); step != "" {
		return warn(name, mailbox+" is not granted, so sandboxed commands are not queued", step)
	}
	if _, err := os.Stat(d.site.Mailbox); err != nil {
		return warn(name, mailbox+" is granted, but a sandbox cannot make it", "mkdir -p -m 700 "+setup.ShellWord(d.site.Mailbox))
	}
	if !d.reached {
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
