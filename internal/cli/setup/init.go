// Package setup wires tollrun into coding-agent harnesses, and takes it out again.
//
// [Init] and [Deinit] only read, and return a [Plan] that can be shown or applied.
package setup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
)

// Init plans the wiring of the named adapters, or else of every installed harness.
func Init(site harness.Site, scope harness.Scope, adapters []string) (*Plan, error) {
	if errNoShell != nil {
		return nil, errNoShell
	}
	harnesses, err := choose(site, scope, adapters)
	if err != nil {
		return nil, err
	}
	plan := newPlan(site, scope)
	plan.needsLink = scope == harness.Project
	if len(adapters) == 0 {
		harnesses = slices.DeleteFunc(harness.All(), func(h harness.Harness) bool { return !h.Installed(site) })
	}
	if len(harnesses) == 0 {
		harnesses, _ = harness.Named(harness.Rewritable())
		plan.Steps = append(plan.Steps, "No harness was found, so Claude Code and Codex are wired. For another: "+scope.InitCommand()+" --adapter NAME")
	}

	var local []string
	for _, h := range harnesses {
		granted, err := plan.wire(h)
		if err != nil {
			return nil, err
		}
		if granted != "" && scope == harness.Project && site.Shared(granted) {
			local = append(local, granted)
		}
	}
	if e, found := excludeEdit(site, local); found {
		if err := plan.do(e); err != nil {
			return nil, plan.refuse(e.Path, err)
		}
	}
	plan.HeavyHooks, _ = ScanGitHooks(site, plan.readConfig().Policy())
	plan.Steps = append(plan.Steps, "Restart the coding agents that are running, then check the result: tollrun doctor")
	return plan, plan.settle()
}

func choose(site harness.Site, scope harness.Scope, adapters []string) ([]harness.Harness, error) {
	if scope == harness.Project && site.Scope() == harness.User {
		return nil, errors.New("this is your home directory, not a project: change to a project, or add --user for your own settings")
	}
	return harness.Named(adapters)
}

// wire plans one harness's hooks and grant. It returns the file that the grant has to itself, if any.
func (p *Plan) wire(h harness.Harness) (granted string, err error) {
	p.Adapters = append(p.Adapters, h.Name)
	p.needsMailbox = p.needsMailbox || h.Sandboxed
	hooks, grant := h.Edits(p.site, p.scope)
	if err := p.do(hooks); err != nil {
		return "", p.refuse(hooks.Path, err)
	}
	change, _ := p.change(hooks) // do has just read it
	if doc, err := settings.ParseJSON(change.after.Text); err == nil {
		p.addStep(h.IgnoredBecause(doc, p.site.Short(hooks.Path)))
	}
	if change.after != change.before {
		p.addStep(h.TrustStep(p.scope))
	}
	if grant == nil {
		return "", nil
	}

	mayGrant := p.scope == harness.User || h.MayGrantInProject(p.site)
	if mayGrant {
		err = p.do(*grant)
	} else {
		err = p.undo(*grant) // an earlier release may have left a path there
	}
	if err != nil {
		return "", p.refuse(grant.Path, err)
	}
	change, _ = p.change(*grant)
	if without, _ := grant.Undo(change.after); without != change.after {
		return grant.Path, nil
	}
	if missing := h.MissingGrant(p.site); !mayGrant && (change.after != change.before || missing == h.InitCommand(harness.User)) {
		p.addStep(p.site.Short(grant.Path) + " can be committed, so it gets no path of this machine. To use tollrun's commands inside " +
			h.Title + "'s sandbox, run: " + h.InitCommand(harness.User))
	} else {
		p.addStep(missing)
	}
	return "", nil
}

func (p *Plan) addStep(step string) {
	if step != "" {
		p.Steps = append(p.Steps, step)
	}
}

// link lets hook lines that name no path find this tollrun in a harness that lacks it on PATH, as editors often do.
func link(site harness.Site) error {
	path := filepath.Join(site.LinkDir(), "tollrun")
	if target, _ := os.Readlink(path); target == site.Bin || path == site.Bin {
		return nil
	}
	if err := os.MkdirAll(site.LinkDir(), 0o700); err != nil {
		return err
	}
	_ = os.Remove(path) // if it stays, Symlink says so
	return os.Symlink(site.Bin, path)
}
