package scheduler

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Client names one connection that waits for replies. Zero is none.
type Client uint64

// Effect is something that the scheduler wants done. It shares no memory that the scheduler later changes.
type Effect interface{ effect() }

// Reply goes to a client.
type Reply struct {
	To Client
	protocol.Reply
}

// Effects on the store.
type (
	// SaveJob adds or replaces a job's row.
	SaveJob struct{ job.Record }
	// DeleteJob drops the row of a job that the history does not keep.
	DeleteJob struct{ ID string }
	// SavePast keeps what a run taught.
	SavePast struct{ job.Past }
	// SaveState keeps sessions and news for the next daemon.
	SaveState struct{ session.State }
	// PruneHistory keeps only the newest completed jobs.
	PruneHistory struct{ Keep int }
)

// Effects on processes.
type (
	// PrepareTree contains a waiter's held child ahead of time. StartTree or DropTree follows.
	PrepareTree struct{ job.Record }
	// StartTree contains a job and supervises it. TreeStarted, TreeFailed or WaiterSuspended comes back.
	StartTree struct{ job.Record }
	// DropTree removes the tree of a job that never started, once that is empty.
	DropTree struct{ ID string }
	// AddToTree takes in a process that the job's call left behind.
	AddToTree struct {
		ID      string
		Process proc.Process
	}
	// StopTree sends SIGTERM, and SIGKILL after the grace. With no grace it kills at once.
	StopTree struct {
		ID    string
		Grace time.Duration
	}
	// StopAllBut ends the members of a tree but those to Spare, if it has any such. Spared comes back.
	StopAllBut struct {
		ID    string
		Spare Spare
		Cause job.Cause
		// UnlessUsed ends nothing while someone is connected. Looked then comes back instead.
		UnlessUsed bool
	}
	// StopBranch kills what has run away inside a shared server. BranchStopped comes back.
	StopBranch struct {
		ID    string
		Took  Excess
		Cause job.Cause
	}
	// FreezeTree freezes a tree, or thaws it.
	FreezeTree struct {
		ID     string
		Frozen bool
	}
	// PageOutTree starts or stops moving a frozen tree's memory to swap.
	PageOutTree struct {
		ID string
		On bool
	}
	// SetLease says at what resident size a tree is to be sampled at once.
	SetLease struct {
		ID     string
		Bytes  int64
		NoSwap bool
	}
	// LimitCores narrows a running tree's CPU affinity, or with 0 restores it.
	LimitCores struct {
		ID    string
		Cores int
	}
	// StopHarness ends a harness that is past sessions.harness_memory.
	StopHarness struct {
		Process proc.Process
		Memory  int64
	}
	// LimitPool sets the kernel's limit on all jobs together, or with 0 lifts it.
	LimitPool struct{ Bytes int64 }
	// SampleSoon wakes the sampler, because there may be a new process to find.
	SampleSoon struct{}
)

// A TreeOrder is an effect on the tree that a job has already.
type TreeOrder interface {
	Effect
	JobID() string
}

func (e DropTree) JobID() string    { return e.ID }
func (e AddToTree) JobID() string   { return e.ID }
func (e StopTree) JobID() string    { return e.ID }
func (e StopAllBut) JobID() string  { return e.ID }
func (e StopBranch) JobID() string  { return e.ID }
func (e FreezeTree) JobID() string  { return e.ID }
func (e PageOutTree) JobID() string { return e.ID }
func (e SetLease) JobID() string    { return e.ID }
func (e LimitCores) JobID() string  { return e.ID }

// Spare names a part of a tree.
type Spare int

// The parts.
const (
	Detached Spare = iota // what left its session on purpose
	Services              // that, and what listens outside a check
)

// Effects that only report, for the log and the metrics.
type (
	// JobAdmitted says that a job got its slot.
	JobAdmitted struct {
		Resource string
		Waited   time.Duration
	}
	// SessionEnded says that a session is over.
	SessionEnded struct{}
	// JobCompleted says that a job is over.
	JobCompleted struct{ job.Record }
)

func (Reply) effect()        {}
func (SaveJob) effect()      {}
func (DeleteJob) effect()    {}
func (SavePast) effect()     {}
func (SaveState) effect()    {}
func (PruneHistory) effect() {}
func (PrepareTree) effect()  {}
func (StartTree) effect()    {}
func (DropTree) effect()     {}
func (AddToTree) effect()    {}
func (StopTree) effect()     {}
func (StopBranch) effect()   {}
func (StopAllBut) effect()   {}
func (FreezeTree) effect()   {}
func (PageOutTree) effect()  {}
func (SetLease) effect()     {}
func (LimitCores) effect()   {}
func (StopHarness) effect()  {}
func (LimitPool) effect()    {}
func (SampleSoon) effect()   {}
func (JobAdmitted) effect()  {}
func (SessionEnded) effect() {}
func (JobCompleted) effect() {}

// An Excess is what a runaway took too much of.
type Excess int

// The excesses.
const (
	TookMemory Excess = iota
	TookProcesses
	TookDisk
)
