package session

import (
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

func TestALeftoverBelongsToTheCallWhoseHookCameBeforeIt(t *testing.T) {
	var s Session
	now := time.Unix(1e9, 0)
	inOneTick := func(pid int) proc.Process { return proc.Process{PID: pid, Start: 500} }
	s.Begin(&Call{ID: "first", Hook: inOneTick(10), Began: now, Returned: now}, now)
	s.Begin(&Call{ID: "second", Hook: inOneTick(20), Began: now}, now)
	for pid, want := range map[int]string{15: "first", 25: "second"} {
		if call := s.CallOfLeftover(Child{Process: inOneTick(pid), Started: now}, 0); call == nil || call.ID != want {
			t.Errorf("process %d was left by %+v, want the %s call", pid, call, want)
		}
	}
}
