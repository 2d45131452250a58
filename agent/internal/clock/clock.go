// Package clock keeps durations right when the wall clock is set, or the machine sleeps.
//
// In memory, Go's monotonic readings do that. They are lost when a time is stored or sent. So times
// leave the daemon as the wall clock would have shown them had it always been set as it is now, and stored
// ones come with a stamp, from which the next daemon tells how far the clock has jumped since.
package clock

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/proc"
)

// leastJump is more than the two clocks seem to differ by when they are read a moment apart.
const leastJump = time.Second

// Now returns the stamp for times that have just been settled.
func Now() job.Stamp { return job.Stamp{Boot: proc.BootID(), Zero: time.Now().Round(0).Add(-uptime())} }

// Settle moves times by as much as the wall clock has jumped since each was read.
func Settle(times ...*time.Time) {
	now := time.Now()
	for _, t := range times {
		if t.IsZero() {
			continue
		}
		if settled := now.Add(t.Sub(now)); settled.Round(0).Sub(t.Round(0)).Abs() > leastJump {
			*t = settled
		}
	}
}

// Resume gives stored times a monotonic reading again, at the distance from now that they really have.
func Resume(s job.Stamp, times ...*time.Time) {
	now, current := time.Now(), Now()
	jump := current.Zero.Sub(s.Zero)
	if s.Zero.IsZero() || s.Boot != current.Boot || jump.Abs() <= leastJump {
		jump = 0
	}
	for _, t := range times {
		if !t.IsZero() {
			*t = now.Add(t.Sub(now) + jump)
		}
	}
}
