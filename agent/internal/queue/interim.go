package queue

import "time"

// History is what past runs of a command have taught.
type History struct {
	Size        int64
	Duration    time.Duration
	Cores       float64
	Runs        int
	LargestPeak int64
	LargestCPU  time.Duration
}

// Outcome is how a run ended.
type Outcome int

// The outcomes.
const (
	Unknown Outcome = iota
	Succeeded
	Failed
	Interrupted
	KilledForMemory
)

// Run is one run of a command.
type Run struct {
	Peak          int64
	Duration, CPU time.Duration
	Outcome       Outcome
}

// After adds a run.
func (h History) After(r Run) History {
	if r.Outcome != Interrupted {
		h.Size, h.Runs, h.LargestPeak = Learn(h.Size, r.Peak, r.Outcome == KilledForMemory), h.Runs+1, max(h.LargestPeak, r.Peak)
	}
	return h
}

func (h History) ProvedHeavy(pool int64) bool                { return h.LargestPeak > min(pool/8, 512<<20) }
func (h History) AlwaysSmall() bool                          { return false }
func (q *Queue) ObserveCPU(string, time.Duration, time.Time) {}
func (q *Queue) Suspend(string, bool)                        {}
func (q *Queue) MoveToFront(string) bool                     { return false }
func (q *Queue) Pause(string)                                {}
func (q *Queue) Resume()                                     {}
func (q *Queue) Relearn(id string, h History)                { q.Resize(id, h.Size) }
