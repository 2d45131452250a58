package setup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
)

const configTemplate = `# Written by tollrun init. To see what happens to a command: tollrun explain 'COMMAND'

[admission.guard]
# Heavy checks wait in the queue of this name, which the whole machine shares.
# Without this line nothing is queued.
resource = "build"

# "wait" holds a check back and leaves it unchanged. "rewrite" puts a wrapper in front of it.
# mode = "wait"

# Whose tests and builds are heavy: %s.
toolchains = [%s]

# Commands of your own that are heavy, and ones that never are.
# heavy = ["just ci*"]
# light = ["make help"]

# The harnesses whose heavy checks are queued. Without this line, all of them.
# adapters = ["claude-code", "codex"]
`

func configText(toolchains []string) string {
	quoted := make([]string, len(toolchains))
	for i, name := range toolchains {
		quoted[i] = settings.QuoteTOML(name)
	}
	return fmt.Sprintf(configTemplate, strings.Join(classifier.Toolchains(), ", "), strings.Join(quoted, ", "))
}

func configPath(s harness.Site, scope harness.Scope) string {
	if scope == harness.User {
		return s.Config()
	}
	return filepath.Join(s.Root, config.ProjectFile)
}

// toolchainsFor is what a new config names. The user's own serves every project, so it names them all.
func toolchainsFor(site harness.Site, scope harness.Scope) []string {
	if scope == harness.User {
		return classifier.Toolchains()
	}
	if found := DetectToolchains(site); len(found) > 0 {
		return found
	}
	return []string{"node"}
}

// configEdit turns the queue on. A file is brought up to date, or taken back, only
// as this user's init wrote it: an edited or checked-out one is not init's.
func configEdit(site harness.Site, scope harness.Scope) settings.Edit {
	e := settings.Edit{Path: configPath(site, scope), What: "tollrun's config"}
	ours := func(content settings.Content) bool {
		target, _ := settings.Resolve(e.Path) // the plan has reported a path that cannot be followed
		return readReceipt(site, target).Created == fingerprint(content.Plain())
	}
	e.Do = func(content settings.Content) (settings.Content, error) {
		switch text := configText(toolchainsFor(site, scope)); {
		case !content.Exists, ours(content) && content.Plain() != text:
			return settings.Content{Exists: true, Text: text}, nil
		case scope == harness.User:
			return withGuard(content), nil
		}
		return content, nil
	}
	e.Undo = func(content settings.Content) (settings.Content, error) {
		if ours(content) {
			return settings.Content{}, nil
		}
		if scope == harness.User {
			content.Text = strings.Replace(content.Text, guardSection(content), "", 1)
		}
		return content, nil
	}
	return e
}

// guardSection is what init adds to a config of the user's own, with that file's line ends.
func guardSection(content settings.Content) string {
	section := "\n" + configText(classifier.Toolchains())
	if strings.Contains(content.Text, "\r\n") {
		return strings.ReplaceAll(section, "\n", "\r\n")
	}
	return section
}

// withGuard leaves a config alone if it is broken, or has an [admission.guard] already.
func withGuard(content settings.Content) settings.Content {
	if doc, err := settings.ParseTOML(content.Text); err != nil || doc.Has("admission", "guard") {
		return content
	}
	text := content.Text + guardSection(content)
	if _, err := settings.ParseTOML(text); err != nil { // an inline table cannot be extended
		return content
	}
	return settings.Content{Exists: true, Text: text}
}

// addConfig returns the config that will hold here once the plan is applied.
func (p *Plan) addConfig(scope harness.Scope) (config.Config, error) {
	e := configEdit(p.site, scope)
	if err := p.do(e); err != nil {
		return config.Config{}, err
	}
	effective, broken := config.LoadProject(p.site.Layout, p.site.Root)
	guard := &effective.Admission.Guard
	switch c, _ := p.change(e); {
	case broken != nil:
		p.Steps = append(p.Steps, "Correct the config. A file with an error is left out whole: "+strings.ReplaceAll(broken.Error(), "\n", "; "))
	case c.after != c.before:
		guard.Toolchains = toolchainsFor(p.site, scope)
		c.What = "queues the checks of " + strings.Join(guard.Toolchains, ", ")
		if scope == harness.User {
			c.What = "queues the checks of every toolchain"
		}
	case guard.Resource == "":
		p.Steps = append(p.Steps, enableQueueIn(p.site.Short(e.Path)))
	default:
		if left := UnqueuedToolchains(p.site, *guard); len(left) > 0 {
			p.Steps = append(p.Steps, fmt.Sprintf("To queue the checks of %s too, add to toolchains in %s.", strings.Join(left, ", "), p.site.Short(e.Path)))
		}
	}
	return effective, nil
}

// UnqueuedToolchains names those that the project uses and the config leaves out.
func UnqueuedToolchains(site harness.Site, guard config.Guard) []string {
	return slices.DeleteFunc(DetectToolchains(site), func(name string) bool { return slices.Contains(guard.Toolchains, name) })
}

// EnableQueue says how to turn the queue on here.
func EnableQueue(s harness.Site) string {
	if content, _ := settings.Read(configPath(s, s.Scope())); content.Exists {
		return enableQueueIn(s.Short(configPath(s, s.Scope())))
	}
	return s.Scope().InitCommand()
}

func enableQueueIn(file string) string {
	return `Set resource = "build" under [admission.guard] in ` + file + ". Until then nothing is queued."
}

func (p *Plan) removeConfig(scope harness.Scope) error {
	e := configEdit(p.site, scope)
	if err := p.undo(e); err != nil {
		return err
	}
	if c, _ := p.change(e); c.after.Exists {
		p.Steps = append(p.Steps, "Delete "+p.site.Short(e.Path)+" if you are done with it. It stays because init did not write it as it is now.")
	}
	return nil
}
