package doctor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tollrun/tollrun/internal/cli/setup"
	"github.com/tollrun/tollrun/internal/config"
)

func (d *doctor) config() (checks []Check) {
	const name = "config"
	effective, err := config.LoadProject(d.site.Layout, d.site.Root)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			checks = append(checks, fail(name, strings.TrimSpace(line), "Correct it. "+effective.Meanwhile()))
		}
		return checks
	}
	for _, ignored := range effective.Ignored {
		checks = append(checks, warn(name, ignored, "Move it to the daemon's config, "+d.configOf()+"."))
	}
	checks = append(checks, d.looseLimits(d.daemonConfig(), effective)...)

	guard := effective.Admission.Guard
	if guard.Resource == "" {
		return append(checks, warn(name, "heavy checks are not queued here", setup.EnableQueue))
	}
	checks = append(checks, unusedResources(effective)...)
	if len(checks) > 0 {
		return checks
	}
	var files []string
	for _, file := range effective.Files {
		files = append(files, d.site.Short(file))
	}
	policy, how := effective.Policy(), "queue"
	if guard.Mode == config.ModeRewrite && guard.RewriteResource != "" {
		policy, how = effective.RewritePolicy(), "are rewritten to queue"
	}
	detail := fmt.Sprintf("%s: the checks of %s %s for %q", cmp.Or(strings.Join(files, ", "), "the defaults"), setup.Toolchains(policy.Toolchains), how, policy.Resource)
	return []Check{ok(name, detail)}
}

func (d *doctor) gitHooks() (checks []Check) {
	const name = "git hooks"
	effective, _ := config.LoadProject(d.site.Layout, d.site.Root) // usable beside an error, which has its own line
	heavy, unknown := setup.ScanGitHooks(d.site, effective.Policy())
	for _, hook := range heavy {
		detail := fmt.Sprintf("%s:%d runs outside the queue: %s", d.site.Short(hook.File), hook.Line, hook.Text)
		checks = append(checks, warn(name, detail, "Replace it with: "+hook.Queued))
	}
	for _, hook := range unknown {
		checks = append(checks, warn(name, fmt.Sprintf("could not tell whether %s runs a heavy check: %s", d.site.Short(hook.File), hook.Why),
			"If it does, put this in front of the check: tollrun admission run --resource build --"))
	}
	if len(checks) == 0 {
		return []Check{ok(name, "none runs a heavy check outside the queue")}
	}
	return checks
}
