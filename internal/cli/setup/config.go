package setup

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/cli/setup/settings"
	"github.com/tollrun/tollrun/internal/config"
)

const configTemplate = `# Written by tollrun init. To see what happens to a command: tollrun explain 'COMMAND'

[admission.guard]
# Heavy checks wait in the queue of this name, which the whole machine shares.
# Without this line nothing is queued.
resource = "build"

# Whose tests and builds are heavy: %s.
toolchains = [%s]

# Commands of your own that are heavy, and ones that never are.
# heavy = ["just ci*"]
# light = ["make help"]

# The harnesses whose heavy checks are queued. The others get denials only.
# adapters = ["claude-code", "codex"]
`

func configText(toolchains []string) string {
	quoted := make([]string, len(toolchains))
	for i, name := range toolchains {
		quoted[i] = settings.QuoteTOML(name)
	}
	return fmt.Sprintf(configTemplate, strings.Join(classifier.Toolchains(), ", "), strings.Join(quoted, ", "))
}

func (s Site) configPath(scope Scope) string {
	if scope == User {
		return s.Config()
	}
	return filepath.Join(s.Root, config.ProjectFile)
}

// toolchainsFor is what a new config names. The user's own serves every project, so it names them all.
func toolchainsFor(site Site, scope Scope) []string {
	if scope == User {
		return classifier.Toolchains()
	}
	if found := DetectToolchains(site); len(found) > 0 {
		return found
	}
	return []string{"node"}
}

// configEdit writes tollrun's config where there is none. It is taken back only
// as this user's init wrote it: an edited or checked-out one is not ours.
func configEdit(site Site, scope Scope) edit {
	e := edit{path: site.configPath(scope), what: "tollrun's config"}
	e.do = func(content settings.Content) (settings.Content, error) {
		if content.Exists {
			return content, nil
		}
		return settings.Content{Exists: true, Text: configText(toolchainsFor(site, scope))}, nil
	}
	e.undo = func(content settings.Content) (settings.Content, error) {
		target, err := settings.Resolve(e.path)
		if site.readReceipt(target).Created == fingerprint(plainText(content.Text)) {
			return settings.Content{}, nil
		}
		return content, err
	}
	return e
}

// addConfig returns the config that will hold here once the plan is applied.
func (p *Plan) addConfig(scope Scope) (config.Config, error) {
	e := configEdit(p.site, scope)
	if err := p.do(e); err != nil {
		return config.Config{}, err
	}
	effective, broken := config.LoadProject(p.site.Layout, p.site.Root)
	guard := &effective.Admission.Guard
	switch c, _ := p.change(e); {
	case broken != nil:
		p.Steps = append(p.Steps, "Correct the config. A file with an error is left out whole: "+strings.ReplaceAll(broken.Error(), "\n", "; "))
	case !c.before.Exists:
		guard.Toolchains = toolchainsFor(p.site, scope)
		c.What = "queues the checks of " + strings.Join(guard.Toolchains, ", ")
	case guard.Resource == "":
		p.Steps = append(p.Steps, enableQueueIn(p.site.Short(e.path)))
	}
	return effective, nil
}

// EnableQueue says how to turn the rewrite on here.
func (s Site) EnableQueue() string {
	if content, _ := settings.Read(s.configPath(s.Scope())); content.Exists {
		return enableQueueIn(s.Short(s.configPath(s.Scope())))
	}
	return s.Scope().InitCommand()
}

func enableQueueIn(file string) string {
	return `Set resource = "build" under [admission.guard] in ` + file + ". Until then nothing is queued."
}

func (p *Plan) removeConfig(scope Scope) error {
	e := configEdit(p.site, scope)
	if err := p.undo(e); err != nil {
		return err
	}
	if c, _ := p.change(e); c.after.Exists {
		p.Steps = append(p.Steps, "Delete "+p.site.Short(e.path)+" if you are done with it. It stays because init did not write it as it is now.")
	}
	return nil
}
