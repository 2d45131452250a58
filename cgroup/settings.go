package cgroup

import "github.com/tollrun/tollrun/internal/proc"

// settings are made on each process of a job, and its children inherit them.
// They are a backstop, so a process that refuses one runs without it.
type settings struct {
	MaxProcesses int    `json:"max_processes,omitempty"`
	Score        int    `json:"score,omitempty"` // oom_score_adj
	ScoreBefore  int    `json:"score_before,omitempty"`
	NProc        uint64 `json:"nproc,omitempty"` // the soft RLIMIT_NPROC
	NProcBefore  uint64 `json:"nproc_before,omitempty"`
	YieldsDisk   bool   `json:"yields_disk,omitempty"`
}

// mostTasks is Linux's ceiling on tasks, PID_MAX_LIMIT.
const mostTasks = 4 << 20

func newSettings(spec Spec) settings {
	s := settings{MaxProcesses: min(spec.MaxProcesses, mostTasks), Score: spec.OOMScoreAdj, YieldsDisk: !spec.InPlace}
	if beside, ok := spec.Beside.(tree); ok && beside.base().settings.Score != 0 {
		s.ScoreBefore = beside.base().settings.ScoreBefore
		s.Score = max(s.Score, beside.base().settings.Score)
	} else if s.Score != 0 {
		s.ScoreBefore = proc.Process(spec.Main).OOMScoreAdj()
	}
	if beside, ok := spec.Beside.(tree); ok {
		s.NProc, s.NProcBefore = beside.base().settings.NProc, beside.base().settings.NProcBefore
	}
	return s
}

// reached reports whether a count of tasks is at the limit.
func (s settings) reached(tasks int) bool { return s.MaxProcesses > 0 && tasks >= s.MaxProcesses }

func (s settings) apply(p Process) {
	if s.Score != 0 && proc.Process(p).OOMScoreAdj() < s.Score {
		_ = proc.Process(p).SetOOMScoreAdj(s.Score)
	}
	s.applyLimits(p)
}

// restore leaves alone what the process has set for itself since.
func (s settings) restore(p Process) {
	if s.Score != 0 && proc.Process(p).OOMScoreAdj() == s.Score {
		_ = proc.Process(p).SetOOMScoreAdj(s.ScoreBefore)
	}
	s.restoreLimits(p)
}

// inheritRounds is how often a tree is listed to change what children inherit.
// A round can miss only those born during the one before.
const inheritRounds = 3

// configure gives the job's settings to running processes.
func (b *jobBase) configure(list func() ([]Process, error)) {
	_, _ = chase(inheritRounds, list, func(p Process) error {
		b.settings.apply(p)
		return b.cores.apply(p)
	})
}

// unconfigure undoes that, and a pause by signals, for a family that has left.
func (b *jobBase) unconfigure(root Process) {
	list := func() ([]Process, error) { return b.common.family(nil, root) }
	_, _ = chase(inheritRounds, list, func(p Process) error {
		b.settings.restore(p)
		b.cores.restore(p)
		return b.stopper.resumeOne(p)
	})
}
