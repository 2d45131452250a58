package tracing

import (
	"maps"
	"slices"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/verdict"
)

// gitScripts are the commands of git that are scripts, and run other git commands for their work.
var gitScripts = []string{"subtree", "filter-branch", "gui", "citool", "quiltimport", "cvsimport", "cvsserver", "archimport"}

// startedBy lists, for a command that git starts by itself, the commands that do so directly.
// A user's hook or alias is not among them.
var startedBy = map[string][]string{
	"rev-list":     {"fetch", "clone", "receive-pack", "upload-pack", "bundle", "lfs"},
	"pack-objects": {"repack", "bundle", "push", "send-pack", "upload-pack", "multi-pack-index", "maintenance", "index-pack"},
	"repack":       {"gc", "maintenance", "clone"},
	"gc":           {"maintenance"},
	"commit-graph": {"gc", "maintenance"},
	"format-patch": {"rebase"},
}

// runningGits tells the commands that git starts for its own work from those that somebody asked for.
type runningGits struct {
	byProcess map[bpf.Process]runningGit
	sweepAt   int
}

type runningGit struct{ subcommand, stepOf string }

// update takes in an exec or exit, and returns the command that an exec is a step of, if any.
func (r *runningGits) update(event bpf.Event) (stepOf string) {
	if event.Exit {
		delete(r.byProcess, event.Process)
	}
	if event.Exit || event.Program != bpf.Git {
		return ""
	}
	subcommand := verdict.Subcommand(event.Argv)
	switch above := r.byProcess[event.Under]; {
	case event.Under == event.Process: // one git has replaced itself with another
		stepOf = above.stepOf
	case slices.Contains(gitScripts, above.subcommand),
		event.Parent == event.Under && slices.Contains(startedBy[subcommand], above.subcommand):
		stepOf = above.subcommand
	}
	// Only lost exits make the map grow.
	if len(r.byProcess) > r.sweepAt {
		maps.DeleteFunc(r.byProcess, func(p bpf.Process, _ runningGit) bool { return !proc.Process(p).Alive() })
		r.sweepAt = 2*len(r.byProcess) + 1024
	}
	r.byProcess[event.Process] = runningGit{subcommand, stepOf}
	return stepOf
}
