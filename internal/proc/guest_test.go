//go:build guest && linux

package proc

import (
	"slices"
	"testing"
)

func TestKernelTableSeesAPIDUsedAgain(t *testing.T) {
	// The last sleep changes the count of tasks, which could otherwise be the same as before.
	s := start(t, `sleep 900 & echo $!; read go; kill $!; wait; sleep 0.02
		echo $(($! - 1)) >/proc/sys/kernel/ns_last_pid; sleep 900 & p=$!; sleep 900 & echo $p; wait`)
	first := s.process()
	var table Table
	for range 3 { // until its row is no longer read again
		_, err := table.Refresh()
		check(t, err)
	}
	s.proceed()
	second := s.process()
	started, err := table.Refresh()
	if row, _ := table.Get(first.PID); err != nil || row.Process != second || !slices.Contains(processesOf(started), second) {
		t.Errorf("the row is %+v, want %v: %v", row, second, err)
	}
}
