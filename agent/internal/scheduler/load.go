package scheduler

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/memory"
)

const (
	// The machine thrashes once tasks have stalled on memory thrashPressure percent of the time for thrashTime.
	thrashPressure = 50
	thrashTime     = 30 * time.Second
)

// A machineTrend is what the readings of the machine show over time.
type machineTrend struct {
	// slotCPU is all the CPU time that jobs have used while they had a slot.
	slotCPU time.Duration
	// outside is how many cores other programs kept busy, in the window that ended at windowAt.
	outside   float64
	windowAt  time.Time
	windowCPU time.Duration

	stalledAt time.Time // when the pressure rose, or zero
	swappedIn int64     // the machine's count then
	thrashing bool
}

func (t *machineTrend) observe(m Machine, now time.Time) {
	if length := now.Sub(t.windowAt); length >= coreWindow {
		others := m.CPUBusy - t.slotCPU
		t.outside = 0
		if length < 3*coreWindow { // after a longer gap the mean would say little of the present
			t.outside = max(float64(others-t.windowCPU)/float64(length), 0)
		}
		t.windowAt = now
		t.windowCPU = others
	}

	switch {
	case m.Pressure < thrashPressure:
		t.stalledAt = time.Time{}
	case t.stalledAt.IsZero():
		t.stalledAt = now
		t.swappedIn = m.SwappedIn
	}
	// Pressure alone may come from writing pages out, which ends by itself.
	t.thrashing = !t.stalledAt.IsZero() && now.Sub(t.stalledAt) >= thrashTime && m.SwappedIn-t.swappedIn >= memory.Reserve(m.Total)
}
