package cgroup

import (
	"strings"
	"testing"
	"time"
)

func TestZramCountsAtHalf(t *testing.T) {
	size, free := parseZram("Filename Type Size Used Priority\n/dev/zram0 partition 4096 1024 100\n/swap/zram.img file 8192 0 -2\n")
	if size != 4<<20 || free != 3<<20 {
		t.Errorf("zram has %d bytes, of which %d are free", size, free)
	}
}

func TestIdleTimeIsNotBusy(t *testing.T) {
	cores, busy := parseCPUs("cpu  100 20 30 9000 700 4 6 40 50 0\ncpu0 1 1\ncpu1 1 1\nintr 5\n")
	if cores != 2 || busy != 2*time.Second {
		t.Errorf("%v cores were busy for %v", cores, busy)
	}
}

func TestPressure(t *testing.T) {
	percent, stalled := parsePressure("some avg10=12.50 avg60=1.00 avg300=0.00 total=9000000\nfull avg10=3.00 avg60=0.00 avg300=0.00 total=1500000\n")
	if percent != 12.5 || stalled != 1500*time.Millisecond {
		t.Errorf("got %v%% and %v", percent, stalled)
	}
}

func TestEarlyoomThreshold(t *testing.T) {
	for args, want := range map[string]int64{"-r 3600": 100 << 20, "-m 4,2": 40 << 20, "-m30": 300 << 20, "-m 4 -M 10240": 10 << 20, "-m": 100 << 20} {
		if got := earlyoomThreshold(strings.Fields("earlyoom "+args), 1000<<20); got != want {
			t.Errorf("%s: %d MiB, want %d", args, got>>20, want>>20)
		}
	}
}

// Three loops on one CPU each wait for twice as long as they run, or more on a busy machine.
func TestKernelWaitingForACPUIsCounted(t *testing.T) {
	eachKind(t, func(t *testing.T, h *Host) {
		s := hold(t, "for i in 1 2 3; do while :; do :; done & done; wait")
		tree := contain(t, h, Spec{Main: s.Process})
		check(t, tree.SetCores(1))
		s.release()
		eventually(t, "the wait is counted", func() bool {
			u := usage(t, tree)
			return u.CPU > 200*time.Millisecond && u.CPUWait > u.CPU*3/2
		})
	})
}
