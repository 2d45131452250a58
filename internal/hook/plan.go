package hook

import (
	"os"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness"
)

// A plan says how a call would take its turn, before its text is looked at. With neither
// waits nor rewrites it takes none.
type plan struct {
	inSession bool
	waits     bool
	rewrites  bool
	// ownsGit says that git work in a partial clone is rewritten too. In a session the daemon gives it its budgets.
	ownsGit bool
	// bin is tollrun's path, for prefixes and messages.
	bin string
	// barred says why a rewrite that the config asks for is not made, where the user can change that.
	barred string
	// unqueued says why a check that should wait cannot, and what to do about it.
	unqueued string
}

const runInit = "Run `tollrun init` again, with --user if you used that."

// planFor rewrites only where the config says so, and no permission rule would be lost to it. Otherwise a check waits.
func planFor(f flags, c harness.Call, settings config.Config) plan {
	guard := settings.Admission.Guard
	p := plan{inSession: f.session && settings.Sessions.Enabled}
	p.bin, _ = os.Executable() // without it, nothing is rewritten
	if !hasDaemon || !guard.Waits(c.Harness) {
		return p
	}
	// The rewrite queues only for a resource that is named. With none, it has only git to see to, and a session does that.
	asked := guard.Rewrites(c.Harness) && (guard.RewriteResource != "" || !p.inSession)
	if asked && !c.NoRewrite && p.bin != "" && len(settings.LeftOut) == 0 {
		rules := f.adapter.Restrictions(c)
		if rules.Commands == "" {
			p.rewrites, p.ownsGit = true, rules.Paths == "" && (!p.inSession || f.explains)
			return p
		}
		p.barred = "a rewrite could get it past the permission rules in " + rules.Commands
	}
	switch {
	case !settings.Sessions.Enabled:
		p.unqueued = "it cannot wait while sessions.enabled is false. Remove that setting."
	case !f.session || f.wait == 0:
		p.unqueued = "this hook line cannot make it wait. " + runInit
	default:
		p.waits = true
	}
	return p
}
