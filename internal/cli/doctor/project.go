package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/cli/setup"
	"github.com/tollrun/tollrun/internal/config"
)

func (d *doctor) config() (checks []Check) {
	const name = "config"
	effective, err := config.LoadProject(d.site.Layout, d.site.Root)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			checks = append(checks, fail(name, strings.TrimSpace(line), "Correct it. Until then that whole file is left out."))
		}
		return checks
	}
	for _, ignored := range effective.Ignored {
		checks = append(checks, warn(name, ignored, "Move it to the daemon's config, "+d.site.Short(d.site.Config())+"."))
	}

	guard := effective.Admission.Guard
	if guard.Resource == "" {
		return append(checks, warn(name, "heavy checks are not queued here", d.site.EnableQueue()))
	}
	var files []string
	for _, file := range effective.Files {
		files = append(files, d.site.Short(file))
	}
	detail := fmt.Sprintf("%s: the checks of %s queue for %q", strings.Join(files, ", "), strings.Join(guard.Toolchains, ", "), guard.Resource)
	// Leaving a toolchain out may be meant, so it is no warning.
	left := slices.DeleteFunc(setup.DetectToolchains(d.site), func(t string) bool { return slices.Contains(guard.Toolchains, t) })
	if len(left) > 0 {
		detail += "; not those of " + strings.Join(left, ", ")
	}
	return append(checks, ok(name, detail))
}

func (d *doctor) gitHooks() (checks []Check) {
	const name = "git hooks"
	effective, _ := config.LoadProject(d.site.Layout, d.site.Root) // usable beside an error, which has its own line
	for _, hook := range setup.HeavyHooks(d.site, effective.Policy()) {
		detail := fmt.Sprintf("%s:%d runs outside the queue: %s", d.site.Short(hook.File), hook.Line, hook.Text)
		checks = append(checks, warn(name, detail, "Replace it with: "+hook.Queued))
	}
	if len(checks) == 0 {
		return []Check{ok(name, "no heavy check was found outside the queue")}
	}
	return checks
}
