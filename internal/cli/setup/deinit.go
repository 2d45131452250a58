package setup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Deinit plans the removal of what Init added for the named adapters, or else for all.
func Deinit(site harness.Site, scope harness.Scope, adapters []string) (*Plan, error) {
	if len(adapters) == 0 {
		adapters = harness.Names()
	}
	harnesses, err := choose(site, scope, adapters)
	if err != nil {
		return nil, err
	}
	plan := newPlan(site, scope)
	var edits []settings.Edit
	var local []string
	for _, h := range harnesses {
		plan.Adapters = append(plan.Adapters, h.Name)
		hooks, grant := h.Edits(site, scope)
		if grant != nil {
			edits, local = append(edits, *grant), append(local, grant.Path)
		}
		edits = append(edits, hooks)
	}
	if e, found := excludeEdit(site, local); found && scope == harness.Project {
		edits = append(edits, e)
	}
	for _, e := range edits {
		// A broken file matters only if something of tollrun's may be in it.
		if err := plan.undo(e); err != nil && mentions(e.Path, "tollrun", site.Mailbox) {
			return nil, plan.refuse(e.Path, err)
		}
	}

	remaining := remainingHooks(site, scope, adapters)
	if len(remaining[scope]) == 0 {
		if err := plan.removeConfig(); err != nil {
			return nil, err
		}
	}
	plan.describeRemaining(remaining)
	err = plan.settle()
	plan.leavesNoHook = len(remaining) == 0 && len(plan.Changes) > 0
	return plan, err
}

func mentions(path string, words ...string) bool {
	content, _ := settings.Read(path)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(content.Text, word) })
}

// remainingHooks lists by scope the files that will still call tollrun here.
func remainingHooks(site harness.Site, scope harness.Scope, removed []string) map[harness.Scope][]string {
	remaining := map[harness.Scope][]string{}
	for _, h := range harness.All() {
		for _, w := range h.Inspect(site) {
			if w.Unreadable == nil && (w.Scope != scope || !slices.Contains(removed, h.Name)) {
				remaining[w.Scope] = append(remaining[w.Scope], site.Short(w.Path))
			}
		}
	}
	return remaining
}

func (p *Plan) describeRemaining(remaining map[harness.Scope][]string) {
	for _, other := range []struct {
		scope harness.Scope
		step  string
	}{
		{harness.Project, "This project still calls tollrun, in %s. To remove that too: tollrun deinit"},
		{harness.User, "Your own settings still call tollrun in every project, in %s. To remove that too: tollrun deinit --user"},
		{harness.Plugin, "The tollrun plugin is still enabled in %s. Remove it with the harness's own plugin command."},
		{harness.Managed, "An administrator's settings still call tollrun, in %s."},
	} {
		if files := remaining[other.scope]; other.scope != p.scope && len(files) > 0 {
			p.addStep(fmt.Sprintf(other.step, strings.Join(files, ", ")))
		}
	}
}

// stopDaemon ends the user's own daemon, and returns the steps that are left if it cannot.
// A system daemon serves others too, and stays.
func stopDaemon(site harness.Site, scope harness.Scope) (steps []string) {
	ask := func(op protocol.Op) (protocol.Reply, error) {
		conn, err := client.DialSocket(site.Socket)
		if err != nil {
			return protocol.Reply{}, client.ErrNoAgent
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(client.Patience)) // fails only on a closed connection
		return conn.Call(protocol.Request{Op: op})
	}
	reply, err := ask(protocol.OpSessions)
	if errors.Is(err, client.ErrNoAgent) {
		return nil
	}
	for _, session := range reply.Sessions {
		if scope == harness.Project && session.Alive && !strings.HasPrefix(session.Project+"/", site.Root+"/") {
			return []string{"The daemon goes on, for a coding agent in " + site.Short(session.Project) + "."}
		}
	}
	_, _ = ask(protocol.OpResume) // only root can lift a shared daemon's pause
	if _, err := ask(protocol.OpStop); err != nil {
		return []string{fmt.Sprintf("The daemon is still running: %v", err)}
	}
	client.AwaitExit(site.State)
	return nil
}
