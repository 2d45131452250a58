package scheduler

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/cgroup"
)

// Machine is a reading of the machine or the container. Zero means that it could not be read.
type Machine = cgroup.Machine

// Sample is one reading of one tree.
type Sample struct {
	ID string
	// Usage leaves out the memory of the jobs that lie inside this one, which is Inner.
	cgroup.Usage
	Inner int64

	Largest string // describes its largest process, if that was looked for
	Tree    string // set if what finds it again has changed
	Ties    Ties
	Disk    *DiskFilling
	Packs   *job.Packs
	// Signalled is true for a frozen tree that someone has asked to end.
	Signalled bool
	// Clients are the jobs in which a build daemon's client runs.
	Clients []string
}

// Activity is what the processes of a tree are doing.
type Activity struct {
	// Step is the label of the command that runs now, where the call has several.
	Step string
	// Checks is true while a heavy program runs, and AfterCheck once the call has gone on to a step that is none.
	Checks, AfterCheck bool
	// Serves is true if something that is no part of a check listens, or is Detached.
	Serves, Detached bool
	Listens          bool // on a port or a unix socket
	Ports            []int
	// Connected is true if someone is now, and WasConnected if someone was in the last minute.
	Connected, WasConnected bool
	// HandsOff is true if it has a client of a container engine.
	HandsOff bool
}

// Ties are what a freeze of a tree would break. They are looked for only where one may be near.
type Ties struct {
	// Timer is true if something in it runs beneath `timeout`.
	Timer bool
	// Lock is true if it holds git's index lock, or any lock that a process outside it waits for.
	Lock bool
}

// DiskFilling is a file system that a job is about to fill.
type DiskFilling struct {
	Mount         string
	Free, Written int64
	Inodes        bool // those run out before the space does
}

const (
	// leastGrowth is below the noise of a busy process's heap.
	leastGrowth = 2 << 20
	// A job is steady once it has not grown for an eighth of its age, within these bounds.
	quickestSettling, slowestSettling = time.Second, time.Minute
	// The first measure of a job's cores comes soon, since others wait on a guess until then.
	firstCoreWindow, coreWindow = 300 * time.Millisecond, 2 * time.Second
	// A job is idle once it has used less than idleCores for idleTime.
	idleCores = 0.1
	idleTime  = 10 * time.Second
	// someWork is more CPU time than a hung process's timers take in an hour.
	someWork = time.Second
)

// A trend is what a job's samples show over time. Its clock stands still while the job is frozen.
type trend struct {
	at  time.Time     // of the last sample
	age time.Duration // how long the job has run

	level   int64         // its size when it last grew noticeably
	grew    time.Duration // its age then, plus its stalls since
	stalled time.Duration
	stalls  bool  // it did little else since the sample before
	settled int64 // its size when it was last steady
	size    int64
	held    float64 // its size over its age, in bytes times seconds

	window mark          // the start of the present measure of its cores
	waited time.Duration // its wait for a core until then
	cores  float64       // how many it wanted in the last one, or 0 before the first
	got    float64       // how many of those it had
	busy   time.Duration
	worked mark // when it had last done someWork more
}

// A mark is a job's CPU time at some age.
type mark struct{ age, cpu time.Duration }

func (t *trend) observe(usage cgroup.Usage, now time.Time, frozen bool) {
	if !frozen && !t.at.IsZero() {
		t.age += now.Sub(t.at)
		t.held += float64(usage.Memory+usage.Swapped) * now.Sub(t.at).Seconds()
	}
	// A job that overshoots its lease sleeps for up to two seconds, and has not stopped growing.
	stall := max(usage.Stalled-t.stalled, 0)
	t.grew = min(t.grew+stall, t.age)
	t.at, t.stalled, t.stalls = now, usage.Stalled, stall > now.Sub(t.at)/2
	t.observeSize(usage.Memory + usage.Swapped)
	t.observeCPU(usage)
}

func (t *trend) observeSize(size int64) {
	// A job that drops half of its memory has begun another step, and may grow anew.
	if size > t.level+max(t.level/50, leastGrowth) || size < t.level/2-leastGrowth {
		t.level = size
		t.grew = t.age
	}
	t.size = size
	t.settled = min(t.settled, size)
	if t.flat() > 0 {
		t.settled = size
	}
}

func (t *trend) observeCPU(usage cgroup.Usage) {
	if usage.CPU-t.worked.cpu >= someWork {
		t.worked = mark{t.age, usage.CPU}
	}
	length := t.age - t.window.age
	if length < firstCoreWindow || length < min(t.age/2, coreWindow) {
		return
	}
	// On a busy machine a job gets fewer cores than it would use, so its wait for them counts too.
	t.got = float64(usage.CPU-t.window.cpu) / float64(length)
	t.cores = max(t.got+float64(usage.CPUWait-t.waited)/float64(length), idleCores/10)
	t.window, t.waited = mark{t.age, usage.CPU}, usage.CPUWait
	if t.cores >= idleCores {
		t.busy = t.age
	}
}

// takes is how many cores a job counts for against a waiter, while other programs keep so many busy.
// Beside a peer, the helper threads of a compiler that uses one core wait for three more.
// Counted in full, that would leave the peer's core idle once it has ended.
func (t *trend) takes(outside float64) float64 {
	return min(t.cores, t.got+max(t.got/2, outside, idleCores))
}

// flat is how long a steady job has kept its size, and 0 for any other.
func (t *trend) flat() time.Duration {
	if since := t.age - t.grew; since >= min(max(t.grew/8, quickestSettling), slowestSettling) {
		return since
	}
	return 0
}

// growth is how much a job has taken since it was last steady.
func (t *trend) growth() int64 { return t.size - t.settled }

func (t *trend) idle() bool { return t.age-max(t.busy, t.grew) >= idleTime }

// hungFor is how long a job has done next to nothing.
func (t *trend) hungFor() time.Duration { return t.age - max(t.worked.age, t.grew) }
