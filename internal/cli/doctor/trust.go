package doctor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/cli/setup"
)

// trust checks the step without which a harness skips wired hooks in silence.
func (d *doctor) trust(h setup.Harness, wirings []setup.Wiring) (check Check, needed bool) {
	name := h.Name + " trust"
	// Hooks in the user's own settings hold here whatever becomes of the project's.
	scope := wirings[0].Scope
	step := h.TrustStep(scope)
	if step == "" {
		return Check{}, false
	}
	trusted, err := false, error(nil)
	switch h.Name {
	case "codex":
		trusted, err = codexTrusts(h, d.site.Root)
	case "gemini":
		trusted, err = geminiTrusts(h, d.site)
	case "copilot":
		trusted, err = copilotTrusts(h, d.site)
	}
	switch {
	case err != nil:
		return warn(name, "could not tell whether "+h.Title+" trusts the hooks: "+err.Error(), step), true
	case !trusted:
		return fail(name, h.Title+" does not trust the hooks yet", step), true
	}
	return ok(name, h.Title+" trusts the hooks"), true
}

func geminiTrusts(h setup.Harness, site setup.Site) (bool, error) {
	dir := h.Dir(site, setup.User)
	own, err := setup.ReadJSON(filepath.Join(dir, "settings.json"))
	if err != nil {
		return false, err
	}
	if site.Getenv("GEMINI_CLI_TRUST_WORKSPACE") == "true" || own.Scalar("security", "folderTrust", "enabled") == "false" {
		return true, nil
	}
	rules, err := setup.ReadJSON(filepath.Join(dir, "trustedFolders.json"))
	if err != nil {
		return false, err
	}
	longest, trusted := "", false
	for _, folder := range rules.Keys() {
		level, covered := rules.Scalar(folder), folder
		if level == "TRUST_PARENT" {
			covered = filepath.Dir(folder)
		}
		if holds(covered, site.Root) && len(folder) > len(longest) {
			longest, trusted = folder, level != "DO_NOT_TRUST"
		}
	}
	return trusted, nil
}

func copilotTrusts(h setup.Harness, site setup.Site) (bool, error) {
	state, err := setup.ReadJSON(filepath.Join(h.Dir(site, setup.User), "config.json"))
	if err != nil {
		return false, err
	}
	folders := slices.Concat(state.Strings("trustedFolders"), state.Strings("trusted_folders"))
	return slices.ContainsFunc(folders, func(folder string) bool { return holds(folder, site.Root) }), nil
}

// holds reports whether dir is folder, or lies beneath it, with links followed.
func holds(folder, dir string) bool {
	folder, folderErr := filepath.EvalSymlinks(folder)
	dir, dirErr := filepath.EvalSymlinks(dir)
	const slash = string(filepath.Separator)
	return folderErr == nil && dirErr == nil && strings.HasPrefix(dir+slash, strings.TrimSuffix(folder, slash)+slash)
}
