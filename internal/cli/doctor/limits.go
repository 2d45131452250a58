package doctor

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
)

// unusedResources finds limits that no check of the hook's will get, as under a misspelled name.
func unusedResources(effective config.Config) (checks []Check) {
	queue := effective.Admission.Guard.Resource
	for _, name := range slices.Sorted(maps.Keys(effective.Admission.Resources)) {
		if name != queue {
			checks = append(checks, warn("config",
				fmt.Sprintf("the limits under admission.resources.%s hold for no check that the hook queues: those wait for %q", name, queue),
				fmt.Sprintf("Rename the table to [admission.resources.%s], unless a command of yours passes --resource %s.", queue, name)))
		}
	}
	return checks
}

// looseLimits finds the project's limits that the daemon will ignore: a project can only tighten.
func (d *doctor) looseLimits(own, project config.Config) (checks []Check) {
	compare := func(key string, theirs, ours int64, spell func(int64) string) {
		if ours > 0 && theirs > ours {
			checks = append(checks, warn("config",
				fmt.Sprintf("the project's %s of %s is ignored: a project can only tighten, and %s holds", key, spell(theirs), spell(ours)),
				"Set it in the daemon's config, "+d.configOf()+"."))
		}
	}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	table := func(name string, theirs, ours config.Resource) {
		compare(name+".deadline", deadlineLength(time.Duration(theirs.Deadline)), deadlineLength(ours.Deadline.Or(config.DefaultDeadline)), spellDeadline)
		compare(name+".cores", int64(theirs.Cores), int64(ours.Cores), count)
		if pool := d.daemon.Pool; pool > 0 && theirs.Memory != ours.Memory {
			ceiling := pool
			if ours.Memory.IsSet() {
				ceiling = min(pool, ours.Memory.Of(pool))
			}
			compare(name+".memory", theirs.Memory.Of(pool), ceiling, display.Size)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(project.Admission.Resources)) {
		table("admission.resources."+name, project.Admission.Resources[name], own.Admission.Resources[name])
	}
	table("git", config.Resource{Memory: project.Git.Memory, Deadline: project.Git.Deadline}, config.Resource{Memory: own.Git.Memory, Deadline: config.Duration(own.Git.Deadline.Or(config.DefaultGitDeadline))})
	compare("git.max_lazy_fetches", int64(project.Git.MaxLazyFetches), int64(own.Git.MaxLazyFetches), count)
	// A share and a size can be compared only for one repository.
	theirs, ours := project.Git.MaxGrowth, own.Git.MaxGrowth
	compare("git.max_growth", theirs.Bytes, ours.Bytes, display.Size)
	compare("git.max_growth", int64(theirs.Percent), int64(ours.Percent), func(n int64) string { return count(n) + "%" })
	return checks
}

// deadlineLength makes none longer than any other deadline.
func deadlineLength(deadline time.Duration) int64 {
	if deadline < 0 {
		return math.MaxInt64
	}
	return int64(deadline)
}

func spellDeadline(length int64) string {
	if length == math.MaxInt64 {
		return "none"
	}
	return display.Duration(time.Duration(length))
}

// daemonConfig reads the files that the daemon reads: one that is not the user's own leaves the user's out.
func (d *doctor) daemonConfig() config.Config {
	layout := d.site.Layout
	if i := slices.Index(layout.Configs, d.daemon.Config); i >= 0 {
		layout.Configs = layout.Configs[:i+1]
	}
	own, _ := config.Load(layout) // an error has its own line
	return own
}

func (d *doctor) configOf() string {
	if d.daemon.Config != "" {
		return d.site.Short(d.daemon.Config)
	}
	return d.site.Short(d.site.Config())
}
