package doctor

import (
	"fmt"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

func swap() []Check {
	info, _ := kernfile.Read("/proc/meminfo") // without it there is nothing to say
	return judgeSwap(kernfile.Size(info, "MemTotal:"), kernfile.Size(info, "SwapTotal:"))
}

// judgeSwap wants room for a job of a quarter of the machine.
func judgeSwap(memory, swap int64) []Check {
	const name, gain = "swap", "a frozen job keeps its memory, so unknown jobs must take turns, and one is ended if they outgrow the machine together"
	const gib = 1 << 30
	fix := fmt.Sprintf("With swap they run at once, and a frozen one is paged out. To add some on ext4 or XFS (in a container, on its host): "+
		"sudo sh -c 'fallocate -l %dG /tollrun.swap && chmod 600 /tollrun.swap && mkswap /tollrun.swap && swapon /tollrun.swap && echo /tollrun.swap none swap sw >>/etc/fstab'",
		(memory+gib-1)/gib)
	switch {
	case memory == 0:
		return nil
	case swap == 0:
		return []Check{warn(name, "there is none: "+gain, fix)}
	case swap < memory/4:
		return []Check{warn(name, "there is only "+display.Size(swap)+": beyond that, "+gain, fix)}
	}
	return []Check{ok(name, display.Size(swap)+", to which frozen jobs are paged out")}
}
