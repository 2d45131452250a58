package setup

import (
	"errors"
	"os/exec"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/cli/setup/settings"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/hook"
)

// Init plans the wiring of the named adapters, or else of every installed harness.
func Init(site Site, scope Scope, adapters []string) (*Plan, error) {
	if errNoShell != nil {
		return nil, errNoShell
	}
	harnesses, err := choose(site, scope, adapters)
	if err != nil {
		return nil, err
	}
	plan := newPlan(site)
	if len(adapters) == 0 {
		harnesses = slices.DeleteFunc(Harnesses(), func(h Harness) bool { return !h.Installed(site) })
	}
	if len(harnesses) == 0 {
		harnesses, _ = Named(config.Default().Admission.Guard.Adapters)
		plan.Steps = append(plan.Steps, "No harness was found, so Claude Code and Codex are wired. For another: tollrun init --adapter NAME")
	}

	for _, h := range harnesses {
		plan.Adapters = append(plan.Adapters, h.Name)
		for _, e := range h.edits(site, scope) {
			if err := plan.do(e); err != nil {
				return nil, plan.refuse(e.path, err)
			}
		}
		plan.Steps = append(plan.Steps, h.steps(plan, scope)...)
		plan.needsMailbox = plan.needsMailbox || h.Sandboxed()
	}
	if scope == Project {
		plan.warnOfTracked()
	}
	effective, err := plan.addConfig(scope)
	if err != nil {
		return nil, plan.refuse(site.configPath(scope), err)
	}
	plan.HeavyHooks = HeavyHooks(site, effective.Policy())
	plan.Steps = append(plan.Steps, "Restart the coding agents that are running, then check the result: tollrun doctor")
	return plan, plan.settle()
}

// Deinit plans the removal of what Init added for the named adapters, or else for all.
func Deinit(site Site, scope Scope, adapters []string) (*Plan, error) {
	if len(adapters) == 0 {
		adapters = config.Adapters()
	}
	harnesses, err := choose(site, scope, adapters)
	if err != nil {
		return nil, err
	}
	plan := newPlan(site)
	for _, h := range harnesses {
		plan.Adapters = append(plan.Adapters, h.Name)
		for _, e := range slices.Backward(h.edits(site, scope)) {
			// A broken file matters only if something of ours may be in it.
			if err := plan.undo(e); err != nil && mentions(e.path, "tollrun", site.Mailbox) {
				return nil, plan.refuse(e.path, err)
			}
		}
	}

	stillWired := slices.ContainsFunc(Harnesses(), func(h Harness) bool {
		return !slices.Contains(adapters, h.Name) && slices.ContainsFunc(h.Inspect(site), func(w Wiring) bool { return w.Scope == scope })
	})
	if !stillWired {
		if err := plan.removeConfig(scope); err != nil {
			return nil, plan.refuse(site.configPath(scope), err)
		}
	}
	return plan, plan.settle()
}

// warnOfTracked speaks up before a path of this machine is committed for a whole team.
func (p *Plan) warnOfTracked() {
	args := []string{"-C", p.site.Root, "--literal-pathspecs", "ls-files", "--"}
	var tracked []string
	for _, c := range p.Changes {
		if c.before.Exists && c.before != c.after {
			if out, _ := exec.Command("git", append(args, c.Path)...).Output(); len(out) > 0 {
				tracked = append(tracked, p.site.Short(c.Path))
			}
		}
	}
	if len(tracked) > 0 {
		p.Steps = append(p.Steps, "Keep the change to "+strings.Join(tracked, ", ")+
			" out of your commits: it names paths of this machine. Or wire your own settings instead: tollrun deinit && tollrun init --user")
	}
}

func choose(site Site, scope Scope, adapters []string) ([]Harness, error) {
	if scope == Project && site.Scope() == User {
		return nil, errors.New("this is your home directory, not a project: change to a project, or add --user for your own settings")
	}
	return Named(adapters)
}

func mentions(path string, words ...string) bool {
	content, _ := settings.Read(path)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(content.Text, word) })
}

// edits lists one edit for each file of the harness.
func (h Harness) edits(site Site, scope Scope) []edit {
	if h.events == nil {
		return []edit{h.pluginEdit(site, scope)}
	}
	hooks := edit{
		path: h.path(site, scope), what: h.Title + " hooks",
		do:   through(settings.ParseJSON, func(doc *settings.JSON) error { return h.wire(doc, site.Bin) }),
		undo: through(settings.ParseJSON, h.unwire),
	}
	if h.grant == nil {
		return []edit{hooks}
	}
	grant := h.grant.edit(h, site, scope)
	if grant.path != hooks.path {
		return []edit{hooks, grant}
	}
	return []edit{{hooks.path, hooks.what + " and " + grant.what, then(hooks.do, grant.do), then(grant.undo, hooks.undo)}}
}

func then(first, second transform) transform {
	return func(content settings.Content) (settings.Content, error) {
		content, err := first(content)
		if err != nil {
			return content, err
		}
		return second(content)
	}
}

func (h Harness) pluginEdit(site Site, scope Scope) edit {
	plugin := string(hook.OpenCodePlugin(site.Bin))
	return edit{
		path: h.path(site, scope), what: h.Title + " plugin",
		do: func(content settings.Content) (settings.Content, error) {
			if content.Exists && !isPlugin(content.Text) {
				return content, errors.New("tollrun did not write it")
			}
			return settings.Content{Exists: true, Text: plugin}, nil
		},
		undo: func(content settings.Content) (settings.Content, error) {
			if isPlugin(content.Text) {
				return settings.Content{}, nil
			}
			return content, nil
		},
	}
}

// isPlugin knows our plugin, of any release and for any binary, by its heading.
func isPlugin(text string) bool {
	heading, _, _ := strings.Cut(string(hook.OpenCodePlugin("")), "\n")
	return strings.HasPrefix(plainText(text), heading)
}

// plainText undoes what a Windows editor or git's autocrlf does to a file.
func plainText(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

// steps lists what the user must still do for the harness, once plan is applied.
func (h Harness) steps(plan *Plan, scope Scope) (steps []string) {
	site, path := plan.site, h.path(plan.site, scope)
	change, err := plan.change(edit{path: path})
	if err != nil || h.events == nil {
		return nil
	}
	if doc, err := settings.ParseJSON(change.after.Text); err == nil {
		steps = append(steps, h.ignoredBecause(doc, site.Short(path)))
	}
	if change.after != change.before {
		steps = append(steps, h.TrustStep(scope))
	}
	if h.Sandboxed() {
		// Where init leaves the grant's file alone, what is missing now stays missing.
		if grant, err := plan.change(h.grant.edit(h, site, scope)); err == nil && grant.after == grant.before {
			steps = append(steps, h.MissingGrant(site))
		}
	}
	return slices.DeleteFunc(steps, func(step string) bool { return step == "" })
}
