package client

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// WatcherShortage says why this user can start no file watcher, and what to do. Both are empty if one can start.
func (c Client) WatcherShortage() (problem, fix string) {
	short := proc.InotifyShortage()
	if short == "" {
		return "", ""
	}
	problem = "no file watcher can start, because your inotify " + short + " are used up"
	fix = "raise the sysctl fs.inotify.max_user_" + short
	held := func(job protocol.Job) int {
		if short == "watches" {
			return job.InotifyWatches
		}
		return job.InotifyInstances
	}
	reply, _ := c.Ask(protocol.Request{Op: protocol.OpJobs, Inotify: true}, Patience) // without a daemon no job can be named
	if len(reply.Jobs) > 0 {
		if most := slices.MaxFunc(reply.Jobs, func(a, b protocol.Job) int { return cmp.Compare(held(a), held(b)) }); held(most) > 0 {
			problem += fmt.Sprintf(": job %s (%s) of %s holds %d", most.ID, display.Text(display.Cut(most.Label, 60)), most.OwnerName(), held(most))
			fix = fmt.Sprintf("end it with `tollrun job cancel %s`, or %s", most.ID, fix)
		}
	}
	return problem, fix
}
