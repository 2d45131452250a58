package queue

import "time"

const (
	// An estimate stays in this range, however quickly or often a command dies.
	smallestSize = 16 << 20
	largestSize  = 1 << 44

	// A command is small if smallRuns runs have ended, and none reached smallPeak or smallCPU.
	smallRuns = 3
	smallPeak = 100 << 20
	smallCPU  = 2 * time.Second
	// It is heavy if any run reached heavyCPU, or one part in heavyShare of the memory.
	heavyShare = 16
	heavyCPU   = 10 * time.Second
)

// History is what past runs of one command have taught. A zero field is unknown.
type History struct {
	// Size, Duration and Cores are the estimates for the next run.
	Size     int64
	Duration time.Duration
	Cores    float64
	// Usual is the percentage of its peak that it holds on average.
	Usual int
	// Runs counts those that are not known to have failed or been cut short.
	Runs        int
	LargestPeak int64
	LargestCPU  time.Duration
}

// Outcome is how a run ended.
type Outcome int

// The outcomes. Unknown is for a run whose exit status nobody saw.
const (
	Unknown Outcome = iota
	Succeeded
	Failed
	Interrupted
	KilledForMemory
)

// Run is what was measured of one run.
type Run struct {
	Peak     int64         // of anonymous memory; 0 if it ended before it was measured
	Duration time.Duration // without the time that it was paused
	CPU      time.Duration
	// CPUWait is how long its threads were ready to run and had no core.
	CPUWait time.Duration
	Outcome Outcome
	// HandedOff says that a daemon or an engine did some of its work, which may not have been seen.
	HandedOff bool
	// Held is its memory over time, in bytes times seconds.
	Held float64
}

// After returns the history with one more run in it. Any run can raise an
// estimate, but only one that did its work lowers it: a test that fails to
// compile says nothing about the size of the tests.
func (h History) After(run Run) History {
	whole := h.didItsWork(run)
	if size := Learn(h.Size, run.Peak, run.Outcome == KilledForMemory); whole || size > h.Size {
		h.Size = size
	}
	switch {
	case h.Duration > 0 && (whole || run.Duration > h.Duration):
		h.Duration = (h.Duration + run.Duration) / 2
	case h.Duration == 0 && (whole || run.Peak >= h.Size/2):
		h.Duration = run.Duration
	}
	// On a busy machine a run gets fewer cores than it would use, so its wait for them counts too.
	if run.Duration > 0 && run.CPU > 0 {
		if cores := float64(run.CPU+run.CPUWait) / float64(run.Duration); cores > h.Cores {
			h.Cores = cores
		} else if whole {
			h.Cores -= (h.Cores - cores) / 4
		}
	}
	switch most := float64(run.Peak) * run.Duration.Seconds(); {
	case run.HandedOff, run.Outcome == KilledForMemory:
		h.Usual = 0
	case most > 0 && run.Peak >= h.Size/2 && run.Outcome != Interrupted:
		h.Usual = int(100 * min(run.Held/most, 1))
	}
	if run.HandedOff {
		h.Runs = 1 // never enough to count as small
	} else if run.Outcome == Succeeded || run.Outcome == Unknown {
		h.Runs++
	}
	h.LargestPeak, h.LargestCPU = max(h.LargestPeak, run.Peak), max(h.LargestCPU, run.CPU)
	return h
}

// didItsWork compares a run with the usual one. Even a success may have done
// nothing: it was cached, or `| tail` hid the failure.
func (h History) didItsWork(run Run) bool {
	usualCPU := time.Duration(h.Cores * float64(h.Duration))
	switch run.Outcome {
	case Succeeded:
		return run.Duration >= h.Duration/4
	case Unknown:
		return h.Duration > 0 && run.Duration >= h.Duration/2 && run.CPU+run.CPUWait >= usualCPU/2
	}
	return false
}

// ProvedHeavy reports whether the command should take a turn, whatever its text says.
func (h History) ProvedHeavy(memory int64) bool {
	peak := h.LargestPeak
	if peak == 0 {
		peak = h.Size // from a store that kept nothing else
	}
	return h.LargestCPU >= heavyCPU || peak >= max(memory/heavyShare, smallPeak)
}

// AlwaysSmall reports whether the command need not take a turn, whatever its text says.
func (h History) AlwaysSmall() bool {
	return h.Runs >= smallRuns && h.LargestPeak < smallPeak && h.LargestCPU < smallCPU && h.Size <= smallPeak+smallPeak/10
}

// Learn returns a command's next size after a run that did its work. It rises at
// once and falls slowly, because one cached run says little about the next cold
// one. A run that ended before it was measured teaches nothing.
func Learn(previous, peakAnon int64, killedForMemory bool) int64 {
	previous, peakAnon = min(previous, largestSize), min(peakAnon, largestSize)
	next := peakAnon + peakAnon/10
	switch {
	case killedForMemory && max(previous, peakAnon) > 0:
		next = max(2*peakAnon, previous+previous/4+1)
	case peakAnon <= 0:
		return previous
	case next < previous:
		next = previous - (previous-next)/4
	}
	return min(max(next, smallestSize), largestSize)
}
