package protocol

import "time"

// Report is what `report` says of the jobs that were created since a time, live ones included.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`

	Jobs          int     `json:"jobs"`
	RanSeconds    float64 `json:"ran_seconds"`
	Waited        int     `json:"waited"` // the jobs that waited noticeably
	WaitedSeconds float64 `json:"waited_seconds"`
	// Stopped counts the jobs that were ended at a limit or cancelled. Cleaned orphans are not among them.
	Stopped int `json:"stopped"`
	GaveUp  int `json:"gave_up"` // left the queue without running
	Paused  int `json:"paused"`
	Cleaned int `json:"cleaned"` // orphans that were ended
	Denials int `json:"denials"`

	// Commands are those with the largest peaks and those that ran longest, largest first.
	Commands      []CommandTotals `json:"commands"`
	Waits         []WaitTotals    `json:"waits"` // longest first
	StoppedBy     map[Outcome]int `json:"stopped_by"`
	DenialsByRule map[string]int  `json:"denials_by_rule"`
	LongestWaits  []Job           `json:"longest_waits"` // WaitReason is the last reason of each
	LatestStops   []Job           `json:"latest_stops"`
	Pool          PoolHistory     `json:"pool"`
}

// CommandTotals sums the runs of one command, wherever they ran.
type CommandTotals struct {
	Command       string  `json:"command"`
	Runs          int     `json:"runs"`
	PeakMemory    int64   `json:"peak_memory"`
	RanSeconds    float64 `json:"ran_seconds"`
	WaitedSeconds float64 `json:"waited_seconds"`
	Stopped       int     `json:"stopped"`
}

// WaitTotals sums the waits that had one cause.
type WaitTotals struct {
	Cause   string  `json:"cause"`
	Jobs    int     `json:"jobs"`
	Seconds float64 `json:"seconds"`
}

// PoolHistory is an upper bound on the pool's use: it takes each job to be at its peak for all of its run.
type PoolHistory struct {
	Size        int64     `json:"size"` // now
	From        time.Time `json:"from"`
	StepSeconds float64   `json:"step_seconds"`
	Peaks       []int64   `json:"peaks"` // the most in each step, in bytes
}
