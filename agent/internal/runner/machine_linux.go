package runner

import "github.com/prometheus/procfs"

// freeSwap is 0 in a container that has less memory than the machine: its swap limit is not known.
func freeSwap(total int64) int64 {
	kernel, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	info, err := kernel.Meminfo()
	if err != nil || info.SwapFreeBytes == nil || info.MemTotalBytes == nil || int64(*info.MemTotalBytes) > total {
		return 0
	}
	return int64(*info.SwapFreeBytes)
}
