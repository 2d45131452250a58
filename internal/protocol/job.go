package protocol

import "time"

// State is where a job stands in its lifecycle.
type State string

// The six states.
const (
	Queued          State = "queued"
	Running         State = "running"
	Yielded         State = "yielded"
	CancelRequested State = "cancel-requested"
	Reaped          State = "reaped"
	Completed       State = "completed"
)

// Outcome is how a job ended. It is empty until the job is completed.
type Outcome string

// The outcomes.
const (
	Exited    Outcome = "exited"
	Signaled  Outcome = "signaled"
	OOM       Outcome = "oom"
	Deadline  Outcome = "deadline"
	Budget    Outcome = "budget"
	Cancelled Outcome = "cancelled"
	GaveUp    Outcome = "gave-up"
	Lost      Outcome = "lost"
	// Ended is a session's job that ended by itself. Only its harness knows the exit status.
	Ended Outcome = "ended"
)

// Exit statuses of the wrapper and of `job wait` that are not the command's own.
const (
	ExitLost      = 1
	ExitGaveUp    = 75
	ExitDeadline  = 124
	ExitUsage     = 125
	ExitOOM       = 137
	ExitCancelled = 143
)

// StopStatus is the exit status for an outcome that is not the command's own doing.
func StopStatus(outcome Outcome) int {
	switch outcome {
	case OOM:
		return ExitOOM
	case Deadline, Budget:
		return ExitDeadline
	case Cancelled:
		return ExitCancelled
	case GaveUp:
		return ExitGaveUp
	}
	return ExitLost
}

// Kind is how a job came to be.
type Kind string

// The kinds of job.
const (
	Admitted Kind = "admitted" // a check that took its turn: it has a slot
	Owned    Kind = "owned"    // by `own`
	Adopted  Kind = "adopted"  // a git tree that the tracer found
	Call     Kind = "call"     // any other shell call of a session
	Helper   Kind = "helper"   // any other child of a harness, such as an MCP server
	// Service is what a call left listening on a port or socket, or what detached itself.
	Service Kind = "service"
	// Shared serves several owners, as tmux and a build daemon do.
	Shared Kind = "shared"
	// Container is what an engine runs for a session.
	Container Kind = "container"
)

// Job is what `jobs`, `job show` and `admission status` report.
// Of another user's job only User, UID, Resource, State, Created and Foreign are set.
type Job struct {
	ID          string  `json:"id"`
	Label       string  `json:"label"`
	Owner       string  `json:"owner"`
	State       State   `json:"state"`
	Outcome     Outcome `json:"outcome"`
	ExitCode    *int    `json:"exit_code"`
	Containment string  `json:"containment"`

	Kind        Kind     `json:"kind,omitempty"`
	Resource    string   `json:"resource,omitempty"`
	User        string   `json:"user"`
	UID         int      `json:"uid"`
	Container   string   `json:"container,omitempty"`
	Foreign     bool     `json:"foreign,omitempty"`
	Command     []string `json:"command,omitempty"` // masked and bounded
	Dir         string   `json:"dir,omitempty"`
	ProjectRoot string   `json:"project_root,omitempty"`
	Log         string   `json:"log,omitempty"`
	PID         int      `json:"pid,omitempty"`

	Parent  string `json:"parent,omitempty"`  // the job that started it
	Session string `json:"session,omitempty"` // the id of its Session
	Orphan  bool   `json:"orphan,omitempty"`  // its harness is gone
	Kept    bool   `json:"kept,omitempty"`    // only `clean --all` ends it as an orphan

	Worktree string `json:"worktree,omitempty"`
	Branch   string `json:"branch,omitempty"`
	Cores    int    `json:"cores"`            // how many it may use; 0 is all
	Paused   bool   `json:"paused,omitempty"` // it is frozen; WaitReason says why
	Ports    []int  `json:"ports,omitempty"`  // the TCP ports that it listens on

	// Explanation says why the job was stopped, or why its outcome is not known.
	Explanation string   `json:"explanation,omitempty"`
	Notes       []string `json:"notes,omitempty"`

	Place         int     `json:"place,omitempty"` // in the queue, from 1
	WaitReason    string  `json:"wait_reason,omitempty"`
	WaitedSeconds float64 `json:"waited_seconds"` // in the queue, and paused
	// LikelyStart is an estimate for a waiter, from past runs.
	LikelyStart time.Time `json:"likely_start,omitzero"`

	Created  time.Time `json:"created"`
	Started  time.Time `json:"started,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`

	MemoryLimit    int64   `json:"memory_limit,omitempty"`
	MemoryEnforced bool    `json:"memory_enforced"`
	MemoryExpected int64   `json:"memory_expected,omitempty"`
	Memory         int64   `json:"memory,omitempty"`      // anonymous, now
	PeakMemory     int64   `json:"peak_memory,omitempty"` // anonymous
	Swapped        int64   `json:"swapped,omitempty"`
	CPUSeconds     float64 `json:"cpu_seconds,omitempty"`

	// These are counted only for a request with Inotify.
	InotifyInstances int `json:"inotify_instances,omitempty"`
	InotifyWatches   int `json:"inotify_watches,omitempty"`

	Git         *GitReport   `json:"git,omitempty"`
	Transitions []Transition `json:"transitions,omitempty"` // `job show` only
	Processes   []Process    `json:"processes,omitempty"`   // `job show` only
	Decisions   []Decision   `json:"decisions,omitempty"`   // `job show` only
}

// Decision is a freeze or a kill for want of memory, with the figures that led to it, in bytes.
type Decision struct {
	Time   time.Time `json:"time"`
	Action string    `json:"action"` // "frozen" or "killed"
	// Memory is what the job had, and Claim what it was expected to need.
	Memory int64 `json:"memory"`
	Claim  int64 `json:"claim"`
	// Capacity is what all jobs could have, and Free the part of it that none had.
	Capacity int64 `json:"capacity"`
	Free     int64 `json:"free"`
	FreeSwap int64 `json:"free_swap"`
}

// Transition is one step of a job's lifecycle.
type Transition struct {
	State  State     `json:"state"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason,omitempty"`
}

// Process is a living member of a job.
type Process struct {
	PID     int    `json:"pid"`
	Command string `json:"command"`
}

// GitReport is what was observed in a git job's repository. Other processes may have had a part in it.
type GitReport struct {
	Dir            string   `json:"dir"`
	Fetches        int      `json:"fetches"`
	FetchesCounted bool     `json:"fetches_counted"` // false without a tracer
	MaxFetches     int      `json:"max_fetches,omitempty"`
	Growth         int64    `json:"growth"`
	MaxGrowth      int64    `json:"max_growth"`
	NewPacks       int      `json:"new_packs"`
	Locks          []string `json:"locks,omitempty"`
	TemporaryPacks []string `json:"temporary_packs,omitempty"`
}

// Status is what `admission status` reports.
type Status struct {
	Resources []Resource `json:"resources"`
	Pool      Pool       `json:"pool"`
	Machine   Machine    `json:"machine,omitzero"`
	// Pause is set while `tollrun pause` holds new heavy work.
	Pause *Pause `json:"pause,omitempty"`
}

// Pause is a person's hold on the queue.
type Pause struct {
	By    string    `json:"by"`
	Until time.Time `json:"until,omitzero"` // zero: until `tollrun resume`
}

// Machine is the memory of the machine, or of the daemon's container, in bytes.
type Machine struct {
	Total     int64 `json:"total"`
	Available int64 `json:"available"`
	Harnesses int64 `json:"harnesses"` // their own, without their jobs
	Other     int64 `json:"other"`     // in use by neither a job nor a harness
}

// Resource is one queue.
type Resource struct {
	Name     string `json:"name"`
	Capacity int    `json:"capacity"`
	Holders  []Job  `json:"holders"`
	Waiters  []Job  `json:"waiters"`
}

// Pool is the memory that all jobs share, in bytes.
type Pool struct {
	Size     int64 `json:"size"`
	Used     int64 `json:"used"`
	Expected int64 `json:"expected"`
	// LeftInTmpfs is the part of Used that finished jobs left in /dev/shm and its like.
	LeftInTmpfs int64 `json:"left_in_tmpfs,omitempty"`
}

// Agent is what `daemon status` reports.
type Agent struct {
	PID         int    `json:"pid"`
	Containment string `json:"containment"`
	Tracer      string `json:"tracer"`

	Version  string    `json:"version"`
	Protocol int       `json:"protocol"`
	Mode     string    `json:"mode"` // on-demand, user, system or sidecar
	Socket   string    `json:"socket"`
	State    string    `json:"state_dir"`
	Config   string    `json:"config"`
	Started  time.Time `json:"started"`
	LiveJobs int       `json:"live_jobs"`
	Pool     int64     `json:"pool"`

	PoolEnforcer       string   `json:"pool_enforcer"` // "kernel", or "agent" for the daemon
	ContainmentMissing string   `json:"containment_missing,omitempty"`
	TracerMissing      string   `json:"tracer_missing,omitempty"`
	SignalGuard        bool     `json:"signal_guard"` // the kernel refuses signals between sessions
	SignalGuardMissing string   `json:"signal_guard_missing,omitempty"`
	Problems           []string `json:"problems,omitempty"` // with the config or the store
	// Engines are the sockets of the container engines that it follows now.
	Engines []string `json:"engines,omitempty"`
}

// DoctorLabel marks the trial jobs of `tollrun doctor`, which a report leaves out.
const DoctorLabel = "tollrun doctor"
