package harness

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

type codexGrant struct{}

var writableRoots = []string{"sandbox_workspace_write", "writable_roots"}

func codexConfigPath(h Harness, site Site, scope Scope) string {
	return filepath.Join(h.Dir(site, scope), "config.toml")
}

// codexConfig reads one layer. Codex does not start on a broken one, so that counts as empty.
func codexConfig(h Harness, site Site, scope Scope) *settings.TOML {
	content, _ := settings.Read(codexConfigPath(h, site, scope))
	doc, err := settings.ParseTOML(content.Text)
	if err != nil {
		return &settings.TOML{}
	}
	return doc
}

// profileGrant is the key that grants the mailbox in the permissions profile
// that the first of layers to name one selects. It is nil without a profile of the user's own.
func profileGrant(mailbox string, layers ...*settings.TOML) []string {
	for _, layer := range layers {
		if profile := layer.Scalar("default_permissions"); strings.HasPrefix(profile, ":") {
			return nil
		} else if profile != "" {
			return []string{"permissions", profile, "filesystem", mailbox}
		}
	}
	return nil
}

// definesProfile keeps a misspelled name from becoming a profile that allows the mailbox alone.
func definesProfile(key []string, layers ...*settings.TOML) bool {
	return slices.ContainsFunc(layers, func(layer *settings.TOML) bool { return layer.Has(key[:2]...) })
}

func (codexGrant) edit(h Harness, site Site, scope Scope) settings.Edit {
	return settings.Edit{
		Path: codexConfigPath(h, site, scope), What: "Codex sandbox grant",
		Do: settings.Through(settings.ParseTOML, func(doc *settings.TOML) error {
			user := codexConfig(h, site, User)
			switch key := profileGrant(site.Mailbox, doc, user); {
			case key != nil && (doc.Has(key...) || !definesProfile(key, doc, user)):
				return nil
			case key != nil:
				return doc.Add(key, `"write"`)
			case slices.Contains(doc.Strings(writableRoots...), site.Mailbox):
				return nil
			case !doc.Has(writableRoots...) && len(user.Strings(writableRoots...)) > 0:
				return nil // a project's list would replace the user's, not join it
			}
			return doc.Append(writableRoots, site.Mailbox)
		}),
		Undo: settings.Through(settings.ParseTOML, func(doc *settings.TOML) error {
			for _, profile := range doc.Keys("permissions") {
				if key := []string{"permissions", profile, "filesystem", site.Mailbox}; doc.Scalar(key...) == "write" {
					if err := doc.Remove(key...); err != nil {
						return err
					}
				}
			}
			return doc.RemoveString(writableRoots, site.Mailbox)
		}),
	}
}

func (codexGrant) missing(h Harness, site Site) string {
	project, user := codexConfig(h, site, Project), codexConfig(h, site, User)
	if key := profileGrant(site.Mailbox, project, user); key != nil {
		if project.Scalar(key...) == "write" || user.Scalar(key...) == "write" {
			return ""
		}
		if !definesProfile(key, project, user) {
			return fmt.Sprintf(`Add %s = "write" to the filesystem table of the Codex profile %q, which neither your config.toml nor the project's defines.`,
				settings.QuoteTOML(site.Mailbox), key[1])
		}
		return h.grantCommand(site)
	}
	switch {
	case slices.Contains(project.Strings(writableRoots...), site.Mailbox):
		return ""
	case project.Has(writableRoots...) && site.Shared(codexConfigPath(h, site, Project)):
		return fmt.Sprintf("Move writable_roots from %s to your own config.toml, and add %s. The project's list replaces yours, and a file that is committed should name no path of this machine.",
			site.Short(codexConfigPath(h, site, Project)), settings.QuoteTOML(site.Mailbox))
	case project.Has(writableRoots...):
		return h.InitCommand(Project)
	case slices.Contains(user.Strings(writableRoots...), site.Mailbox):
		return ""
	case len(user.Strings(writableRoots...)) > 0:
		return addToUserRoots(h, site)
	}
	return h.grantCommand(site)
}

func addToUserRoots(h Harness, site Site) string {
	return fmt.Sprintf("Add %s to writable_roots in %s, so that tollrun works inside the sandbox. A list in this project would replace yours.",
		settings.QuoteTOML(site.Mailbox), site.Short(codexConfigPath(h, site, User)))
}
