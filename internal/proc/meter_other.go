//go:build !linux

package proc

import "time"

type (
	memoryMeter  struct{}
	memberMemory struct{}
)

func (*memoryMeter) read(members []*member) (anon, shmem, swapped int64) {
	for _, m := range members {
		anon += m.resident
	}
	return anon, 0, 0
}

// WaitMeter measures nothing: only Linux tells how long a thread has waited for a CPU.
type WaitMeter struct{}

// Read is always 0.
func (*WaitMeter) Read([]int, time.Duration) time.Duration { return 0 }
