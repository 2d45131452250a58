//go:build unix && !linux

package runner

// freeSwap is not asked for: these systems count what they can compress or swap as available.
func freeSwap(int64) int64 { return 0 }
