package setup

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
)

// EnableQueue says how to turn the queue back on.
const EnableQueue = `Remove resource = "" under [admission.guard] from the config. Until then nothing is queued.`

// readConfig returns the config that holds here, and adds a step for whatever in it keeps checks out of the queue.
func (p *Plan) readConfig() config.Config {
	effective, broken := config.LoadProject(p.site.Layout, p.site.Root)
	switch guard := effective.Admission.Guard; {
	case broken != nil:
		p.addStep("Correct the config: " + strings.ReplaceAll(broken.Error(), "\n", "; "))
	case guard.Resource == "":
		p.addStep(EnableQueue)
	case len(guard.Toolchains) < len(classifier.Toolchains()):
		p.addStep(fmt.Sprintf("Only the checks of %s are queued. To queue all, remove toolchains from the config.", Toolchains(guard.Toolchains)))
	}
	return effective
}

// Toolchains spells a list of toolchains for a sentence.
func Toolchains(names []string) string {
	switch len(names) {
	case 0:
		return "no toolchain"
	case len(classifier.Toolchains()):
		return "every toolchain"
	}
	return strings.Join(names, ", ")
}

// removeConfig takes back a config that is as an init of this user's wrote it, and names any other.
func (p *Plan) removeConfig() error {
	path := filepath.Join(p.site.Root, config.ProjectFile)
	if p.scope == harness.User {
		path = p.site.Config()
	}
	e := settings.Edit{Path: path, What: "tollrun's config", Undo: func(content settings.Content) (settings.Content, error) {
		target, _ := settings.Resolve(path) // the plan has reported a path that cannot be followed
		if readReceipt(p.site, target).Created == fingerprint(content.Plain()) {
			return settings.Content{}, nil
		}
		return content, nil
	}}
	if err := p.undo(e); err != nil {
		return p.refuse(path, err)
	}
	if c, _ := p.change(e); c.after.Exists {
		p.addStep("Delete " + p.site.Short(path) + " if you are done with it.")
	}
	return nil
}
