// Package diskguard finds the job that is filling a file system, while there is
// still room on it.
//
// It reads only the free space of each file system until one is both shrinking
// and close to its minimum. Then it looks at what the jobs write.
package diskguard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// By default a file system keeps a tenth of its size free, and at most this.
	defaultMinFree = 2 << 30
	// fastestFill is how fast a writer that we have not seen yet may be, in bytes a second.
	fastestFill = 2 << 30

	shortestWait = time.Millisecond
	// unprovenWait is the shortest wait while a file system is not shrinking.
	unprovenWait = 50 * time.Millisecond
	idleWait     = 5 * time.Second
)

// Job is a job to check.
type Job struct {
	ID      string
	Members func() []proc.Process
	Busy    bool // it used CPU since the last tick
	// Early has it found as soon as it writes to a file system that is nearing its minimum, and with only its ID.
	Early bool
}

// Finding is a job that is filling a file system. Sizes are in bytes.
type Finding struct {
	ID, Mount              string
	Free, Written, MinFree int64
	// Inodes is set if those run out before the space does. Each then counts
	// for its share of the file system's size.
	Inodes bool
}

// Guard remembers what it saw at earlier checks. The zero value is ready. It is
// not safe for concurrent use.
type Guard struct {
	volumes   map[string]*volume // by device, but Windows drives by path
	writers   map[string]*writer // by job
	mounts    proc.Mounts
	discovery discovery
	checked   time.Time
	shrinking bool // some volume was close to its minimum at the last check
}

// Check returns the jobs to stop, and the longest that the caller may wait
// before it calls again. An unset minFree is the default.
func (g *Guard) Check(jobs []Job, minFree config.Size) (found []Finding, next time.Duration) {
	now := time.Now()
	if len(jobs) == 0 {
		maps.DeleteFunc(g.volumes, func(_ string, v *volume) bool { return v.drive == nil || v.drive.reading == nil })
		*g = Guard{volumes: g.volumes}
		return nil, idleWait
	}
	busy := slices.ContainsFunc(jobs, func(j Job) bool { return j.Busy })
	if !busy && !g.shrinking && now.Sub(g.checked) < idleWait {
		return nil, idleWait
	}
	if g.volumes == nil {
		g.volumes = make(map[string]*volume)
	}
	g.checked, g.shrinking, next = now, false, idleWait
	g.discover(jobs, now)

	var suspect []*volume
	for device, v := range g.volumes {
		if now.Before(v.roomUntil) {
			continue
		}
		if !v.measure(minFree, now) {
			if v.drive == nil { // a drive that hangs must not be asked twice
				delete(g.volumes, device)
			}
			continue
		}
		if v.needsAudit() {
			suspect = append(suspect, v)
		}
		g.shrinking = g.shrinking || v.accounts != nil && v.rate > 0
		if busy || v.rate > 0 {
			next = min(next, v.wait())
		}
	}
	if len(suspect) == 0 {
		return nil, next
	}
	g.observe(jobs, suspect)
	for _, v := range suspect {
		for _, f := range v.audit(g.writers, now) {
			// An overlay and the file system beneath it shrink together.
			if !slices.ContainsFunc(found, func(other Finding) bool { return other.ID == f.ID }) {
				found = append(found, f)
			}
		}
		g.shrinking = true
	}
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Compare(b.Written, a.Written) })
	return found, next
}
