//go:build !linux

package proc

type (
	memoryMeter  struct{}
	memberMemory struct{}
)

func (*memoryMeter) read(members []*member) (anon, shmem int64) {
	for _, m := range members {
		anon += m.resident
	}
	return anon, 0
}
