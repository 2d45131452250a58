package scheduler

import (
	"testing"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

func TestAUsersRunPassesOnlyThatUsersWaiters(t *testing.T) {
	ann, bob := job.User{UID: 1001}, job.User{UID: 1002}
	for _, c := range []struct {
		runner job.Viewer
		passes bool
	}{{job.Viewer{User: ann}, true}, {job.Viewer{User: bob}, false}, {job.Viewer{Admin: true}, true}} {
		w := newWorld(t, 1<<30, 1)
		_, holder := w.submit(ann, "holder")
		waiter, _ := w.submit(ann, "waiter")
		run := job.Record{Facts: job.Facts{Kind: protocol.Admitted, Resource: "build", User: c.runner.User}, Run: job.Run{Main: w.process(), First: true}}
		w.post(Submitted{Client: Client(run.Run.Main.PID), Viewer: c.runner, Record: run})
		w.end(holder)
		ran, waited := w.last(Client(run.Run.Main.PID)).Event == protocol.EventAdmitted, w.last(waiter).Event == protocol.EventWaiting
		if ran != c.passes || waited != c.passes {
			t.Errorf("a run of %+v: started %t, and the earlier waiter still waits: %t", c.runner, ran, waited)
		}
	}
}
