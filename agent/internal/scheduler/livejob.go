package scheduler

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A liveJob is a job that is not completed. Each pointer is something that it may be doing, or nil.
type liveJob struct {
	job.Record
	phase  phase
	slot   slot
	stored bool // the store has a row for it, which must go if it never becomes history

	wrapper   *wrapperLink
	ancestors []proc.Process // of its wrapper
	caller    *caller
	watchers  []watcher
	behind    string // whom it last waited behind
	granted   time.Time
	returned  *callEnd
	leftovers int // processes that outlived the main one

	// These are zero unless that is being waited for.
	claimBy  time.Time // a grant lapses
	reportBy time.Time // an exit status that has not come is given up
	goneBy   time.Time // a job that was told to stop counts as stuck
	// cleaned is when its orphan grace ran out.
	cleaned time.Time
	// sparing is true while the runner finds out which part of it to end.
	sparing bool
	// pruned is when a runaway inside a shared server was last killed.
	pruned time.Time

	last      Sample
	trend     trend
	lease     int64 // the resident size at which it must ask again
	noSwap    bool  // goes with the lease
	claim     int64 // what the last plan expected it to need
	freeze    *freeze
	frozenFor time.Duration // in all
	program   *program

	activity Activity
	used     time.Time // when someone was last connected to it
	users    []string  // the other conversations that have called a multiplexer
	// check is what it had taken when its check was over.
	check      *queue.Run
	lookedPeak int64 // its peak at the last look at its processes
	handedOff  handedOff
}

// handedOff is what a build daemon has done for a job.
type handedOff struct {
	ever bool // also to an engine, or beside other clients
	// size is what the daemon has grown by, and peak the most that this and the job have held together.
	size, peak   int64
	cpu, cpuWait time.Duration
	cores        float64
}

// A phase is how far a job's tree has got. Users see job.Life instead, which follows its command.
type phase int

const (
	treeless phase = iota
	prepared       // it still waits, and its tree is made ahead of time
	starting       // its tree is being made, or its call's shell is due
	planted        // its tree exists
	stuck          // its tree outlived SIGKILL
)

// A slot is a job's standing in the queue.
type slot int

const (
	noSlot slot = iota
	wantsSlot
	hasSlot
)

// A wrapperLink is what a job's wrapper has been told.
type wrapperLink struct {
	client    Client
	notices   []string // go with the next event
	last      protocol.Event
	place     int
	placeTold time.Time
}

// A caller is a hook or an adoption that waits for a job to start.
type caller struct {
	client  Client
	notices []string // for the user, with the last reply
}

// A watcher waits for a job to complete, or also for it to be kept.
type watcher struct {
	client Client
	orKept bool
}

// A callEnd is what the hook after a call has told.
type callEnd struct {
	exit *int // nil if the harness does not tell
}

// A freeze is one period in which a job's tree does not run. It began at Run.FrozenSince. Users know it as a pause.
type freeze struct {
	told   bool // the model has heard that it is still going on
	paging bool // the tree is being moved to swap
}

// A program is a heavy one inside a call, for which the call takes a slot.
type program struct {
	process proc.Process
	past    job.Past
	began   time.Time // when it got the slot
	// before is what the call had computed until then, and peak the most that it has held since.
	before queue.Run
	peak   int64
}

func (j *liveJob) hasTree() bool { return j.phase >= planted }
func (j *liveJob) inQueue() bool { return j.slot != noSlot }
func (j *liveJob) waits() bool   { return j.slot == wantsSlot }

// size is what the job itself holds, in memory and in swap.
func (j *liveJob) size() int64 { return j.last.Memory + j.last.Swapped }

// past is what is known of the work that the job does now.
func (j *liveJob) past() job.Past {
	if j.program != nil {
		return j.program.past
	}
	return j.Run.Past
}

// awaitsShell is true for a call whose hook waits, or whose shell has not been seen yet.
func (j *liveJob) awaitsShell() bool {
	return j.Life.Unwrapped && j.Kind != protocol.Container && j.Run.Main == proc.Process{}
}

// needsSlot is true while the check that the slot was taken for may still run.
func (j *liveJob) needsSlot() bool {
	if j.program != nil {
		return j.Life.State != protocol.Reaped
	}
	return j.Life.HoldsSlot()
}

// mayTakeTurn is true for a job in which a heavy program would wait for a slot.
func (j *liveJob) mayTakeTurn() bool {
	return j.Life.Active() && j.Run.TurnsIn != "" && j.Kind != protocol.Admitted && !j.inQueue() && j.freeze == nil
}

// takeCallsExit stops waiting for the hook after the call, once that has run and the job has started.
func (j *liveJob) takeCallsExit() {
	if j.returned == nil || j.Life.State == protocol.Queued {
		return
	}
	if j.returned.exit != nil {
		j.Life.Report(job.Exit{Code: *j.returned.exit})
	}
	j.Life.Reporter = false
}

func (j *liveJob) observePacks(packs job.Packs) {
	j.Git.Growth = packs.Bytes - j.Run.Packs.Bytes
	j.Git.NewPacks = packs.Count - j.Run.Packs.Count
}

func (j *liveJob) shortLabel() string { return display.Text(display.Cut(j.Label, 80)) }

// idle is false for a job whose work is done elsewhere.
func (j *liveJob) idle() bool { return j.trend.idle() && j.freeze == nil && !j.handsOff() }

func (j *liveJob) handsOff() bool { return j.activity.HandsOff || j.handedOff.cores >= idleCores }

// isIdleBuildDaemon is true for a server that nobody would miss, since it starts again by itself.
func (j *liveJob) isIdleBuildDaemon() bool {
	return j.Run.Server == job.BuildDaemon && len(j.last.Clients) == 0 && !j.activity.Connected &&
		j.trend.cores > 0 && j.trend.cores < idleCores && j.trend.flat() > 0
}

// waitCause completes "it waited …".
func (j *liveJob) waitCause() string {
	if j.behind == "" {
		return "because " + j.WaitedFor
	}
	return "behind " + j.behind
}

// placeKey says that two submissions are the same caller's same command.
type placeKey struct {
	user                          job.User
	owner, resource, command, dir string
}

func (j *liveJob) placeKey() placeKey { return placeKey{j.User, j.Owner, j.Resource, j.Run.Key, j.Dir} }
