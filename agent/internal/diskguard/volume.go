package diskguard

import (
	"maps"
	"time"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// leastWritten is the most that is still "a little", however full the disk.
	leastWritten = 1 << 20
	// lookAhead is how long before a volume would reach its minimum that audits begin.
	lookAhead = 4 * time.Second
	// longestFollow bounds how long one volume keeps the caller from all else.
	longestFollow = time.Second
)

// space is what statfs tells.
type space struct{ size, free, inodes, freeInodes int64 }

// room is the free space, or the free inodes' share of the size if that is less.
func (s space) room() int64 {
	if s.inodes <= 0 {
		return s.free
	}
	return min(s.free, int64(float64(s.size)*float64(s.freeInodes)/float64(s.inodes)))
}

// volume is one file system.
type volume struct {
	proc.FileSystem
	through proc.Process // whose mount Path is
	drive   *drive       // set for a Windows drive

	space
	minFree   int64
	measured  time.Time
	rate      float64   // the bytes that it loses in a second
	rateKnown bool      // the last two measurements were close together
	roomUntil time.Time // no writer can bring it near its minimum before this

	// While it is close to its minimum, each audit divides among the jobs what
	// it has lost since the audit before.
	audited   space
	auditedAt time.Time
	accounts  map[string]*account
	lost      int64 // since the accounts were opened
}

// measure reports false if the volume can no longer be reached.
func (v *volume) measure(minFree config.Size, now time.Time) bool {
	var s space
	if v.drive != nil {
		s = v.drive.read(v.Path)
	} else {
		s, _ = readSpace(v.Path)
	}
	if s.size <= 0 {
		v.roomUntil = now.Add(time.Second)
		return false
	}
	v.rateKnown = now.Sub(v.measured) < 4*unprovenWait
	if v.measured.IsZero() || s.size != v.size {
		v.audited, v.auditedAt, v.accounts = s, now, nil
	} else {
		// It falls slowly, since a writer may work in bursts.
		v.rate = max(v.rate/2, float64(v.room()-s.room())/max(now.Sub(v.measured), time.Millisecond).Seconds())
		if v.rate < 1<<10 {
			v.rate = 0
		}
	}
	v.space, v.measured = s, now
	v.minFree = min(s.size/10, defaultMinFree)
	if minFree.IsSet() {
		// One setting serves both a disk and a small tmpfs.
		v.minFree = min(s.size/2, minFree.Of(s.size))
	}
	v.roomUntil = now.Add(min(seconds(v.room()-2*v.minFree, 4*fastestFill), 2*idleWait))

	near := v.room()-v.minFree < max(v.minFree, int64(v.rate*lookAhead.Seconds()))
	if !near {
		v.accounts = nil
	}
	if !near || v.room() > v.audited.room() {
		v.refund(v.room() - v.audited.room())
		v.audited, v.auditedAt = s, now
	}
	return true
}

// refund takes freed space off the accounts, so that temporary files do not add up.
func (v *volume) refund(freed int64) {
	if freed <= 0 {
		return
	}
	v.lost = max(0, v.lost-freed)
	for _, a := range v.accounts {
		a.written = min(a.written, v.lost)
	}
}

func seconds(bytes int64, perSecond float64) time.Duration {
	return time.Duration(min(float64(bytes)/perSecond, time.Hour.Seconds()) * float64(time.Second))
}

func (v *volume) needsAudit() bool { return v.loss() >= max(64<<10, v.room()/256) }

// wait is a quarter of the time to the minimum. Close to that and past it, it is an eighth of the time until the volume is full.
func (v *volume) wait() time.Duration {
	step := max(v.room()-v.minFree, v.room()/2)
	wait := max(unprovenWait, seconds(step/2, fastestFill))
	if !v.rateKnown && wait == unprovenWait { // a writer may be well on its way
		wait /= 10
	}
	if v.rate > 0 {
		wait = min(wait, max(shortestWait, seconds(step/4, v.rate)))
	}
	return wait
}

// loss is what the next audit has to account for.
func (v *volume) loss() int64 { return v.audited.room() - v.room() }

// audit charges the volume's loss to the jobs, and returns those that are filling it.
func (v *volume) audit(writers map[string]*writer, now time.Time) (found []Finding) {
	// A loss that only crossed the minimum may be from a write that is over.
	loss, pastMinimum := v.loss(), v.audited.room() < v.minFree
	if v.accounts == nil {
		v.accounts, v.lost = make(map[string]*account), 0
	}
	maps.DeleteFunc(v.accounts, func(id string, _ *account) bool { return writers[id] == nil })
	unexplained := loss
	for id, w := range writers {
		if v.accounts[id] == nil {
			v.accounts[id] = openAccount(w, v.Device)
		}
		unexplained -= v.accounts[id].chargeOpenFiles(w, v.Device, loss)
	}
	var byJobs, most int64
	for id, a := range v.accounts {
		a.chargeClosedFiles(writers[id], v, max(0, unexplained))
		a.written += a.latest
		byJobs, most = byJobs+a.written, max(most, a.written)
		if writers[id].early && a.latest > 0 && a.written >= leastWritten {
			found = append(found, Finding{ID: id})
		}
	}
	v.lost += loss
	v.audited, v.auditedAt = v.space, now

	if byJobs < v.lost/2 {
		// Something else is the cause. A job that fills what is left starts from nothing.
		if v.lost > v.room()/4 {
			v.refund(v.lost)
		}
		return found
	}
	var since int64
	// On a starved machine, the audits that would see the minimum passed come when the volume is full.
	if found == nil && !pastMinimum && most >= leastWritten && v.room() < 4*loss && v.drive == nil {
		since, pastMinimum = v.follow()
	}
	for id, a := range v.accounts {
		more := int64(float64(since) * float64(a.latest) / float64(loss))
		// It has taken as much as is left, it goes on, and no peer has taken far more.
		if pastMinimum && a.written+more >= max(v.room(), leastWritten, most/4) && a.latest > 0 {
			found = append(found, Finding{
				ID: id, Mount: v.Point, Free: v.room(), Written: max(a.written, writers[id].inGrowingFiles(v.Device)) + more, MinFree: v.minFree, Inodes: v.room() < v.free,
			})
		}
	}
	return found
}

// follow reads only the free space, which is quick, while that keeps falling.
// If it falls on below the minimum, follow returns what was lost meanwhile.
func (v *volume) follow() (lost int64, pastMinimum bool) {
	const quietReadings = 50
	first, _ := readSpace(v.Path) // a volume that is gone has no room to lose
	last := first
	for start, quiet := time.Now(), 0; quiet < quietReadings && time.Since(start) < longestFollow; quiet++ {
		time.Sleep(shortestWait)
		s, err := readSpace(v.Path)
		if err != nil || s.room() >= last.room() {
			continue
		}
		if last.room() < v.minFree {
			v.space = s
			return first.room() - s.room(), true
		}
		last, quiet = s, 0
	}
	return 0, false
}
