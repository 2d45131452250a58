package cgroup

import (
	"context"
	"math"
	"sync"
	"time"
)

// never is the interval of a wait that sets no timer.
const never = time.Duration(math.MaxInt64)

// departures wakes those who wait on a member that left without ending.
type departures struct {
	mu     sync.Mutex
	next   context.Context
	cancel context.CancelFunc
}

func (d *departures) watch() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.next == nil {
		d.next, d.cancel = context.WithCancel(context.Background())
	}
	return d.next
}

func (d *departures) announce() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.next != nil {
		d.cancel()
		d.next = nil
	}
}

// waitEmpty sleeps on the exit of one member after another until look says that
// the tree is empty. It also looks every so often, since a member can leave.
//
// cgroup.events would serve only v2, comes up to 10 ms late, and never comes if
// a container runtime removes the cgroup within that time.
func (d *departures) waitEmpty(ctx context.Context, every time.Duration, look func() (members []Process, empty bool, err error)) error {
	pause := 100 * time.Microsecond
	for {
		departed := d.watch()
		members, empty, err := look()
		if err != nil || empty {
			return err
		}
		if len(members) == 0 {
			// The last ones are still on their way out.
			pause = min(2*pause, every, time.Second)
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		} else if err := awaitExit(ctx, departed, members[0], every); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

func awaitExit(ctx, interrupt context.Context, p Process, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(interrupt, cancel)()
	if err := p.Wait(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}
