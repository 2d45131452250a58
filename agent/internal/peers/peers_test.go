//go:build unix

package peers

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

func TestALiftEndsWithItsCall(t *testing.T) {
	before := protocol.HookEvent{Moment: protocol.BeforeCall, Call: "next", Command: &protocol.Command{}}
	for name, c := range map[string]struct {
		event protocol.HookEvent
		after time.Duration
		ends  bool
	}{
		"its end":                     {event: protocol.HookEvent{Moment: protocol.AfterCall, Call: "kill"}, ends: true},
		"another call's end":          {event: protocol.HookEvent{Moment: protocol.AfterCall, Call: "other"}},
		"the turn's end":              {event: protocol.HookEvent{Moment: protocol.Stop}, ends: true},
		"a call beside it":            {event: before},
		"a call long after it":        {event: before, after: 2 * abandonedAfter, ends: true},
		"a call once it has returned": {event: protocol.HookEvent{Moment: protocol.BeforeCall, MovedOn: true}, ends: true},
	} {
		var l lift
		began := time.Now()
		l.follow(protocol.HookEvent{Moment: protocol.BeforeCall, Call: "kill", Command: &protocol.Command{AllowsPeerKill: true}}, began)
		if changed := l.follow(c.event, began.Add(c.after)); l.From != began || changed != c.ends || l.Until.IsZero() == c.ends {
			t.Errorf("after %s: %+v", name, l)
		}
	}
}

func TestOnlyRecentWorkCountsAndOnlyForTheSameUser(t *testing.T) {
	self, err := proc.Find(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	ann := job.User{UID: 1001}
	s := &Session{Harness: self, User: ann, worked: map[string]time.Time{"/old": time.Now().Add(-lately)}}
	r := &Registry{sessions: map[proc.Process]*Session{self: s}}
	s.work([]string{"/new"})
	if w := r.workers(job.Viewer{User: ann}, nil); len(w) != 1 || !slices.Equal(w[0].Lately, []string{"/new"}) || !slices.Equal(w[0].Earlier, []string{"/old"}) {
		t.Errorf("got %+v", w)
	}
	if w := r.workers(job.Viewer{User: job.User{UID: 1002}}, nil); len(w) > 0 {
		t.Errorf("another user sees %+v", w)
	}
	for i := range 2 * maxDirs {
		s.work([]string{fmt.Sprint("/", i)})
	}
	if _, kept := s.worked["/old"]; kept || len(s.worked) != maxDirs {
		t.Errorf("remembers %v", s.worked)
	}
}
