//go:build linux && guest

package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// A use is one thing that a harness starts. Each of these prints the pid of a process that stays.
type use struct {
	name, text string
	start      func(*standin.Harness, string) *standin.Call
	returns    bool // its shell exits
	kept       bool // it detaches on purpose
}

var uses = []use{
	{"a server that outlives its stdin", `echo $$; exec sleep 9000`, (*standin.Harness).Helper, false, false},
	{"a foreground call", `echo $$; sleep 9000`, (*standin.Harness).Start, false, false},
	{"a background call", `sleep 9000 & echo $!; wait`, (*standin.Harness).Background, false, false},
	{"a leftover", `sleep 9000 & echo $!`, (*standin.Harness).Start, true, false},
	{"a double fork", `(sleep 9000 & echo $!)`, (*standin.Harness).Start, true, false},
	{"a call that ignores SIGTERM", `trap '' TERM; echo $$; sleep 9000`, (*standin.Harness).Background, false, false},
	{"nohup", `nohup sleep 9000 >/dev/null 2>&1 & echo $!`, (*standin.Harness).Start, true, true},
}

// These end by themselves. The checks take turns in a queue of their own: in the hook, and by a pause.
var passing = []string{"true", "make test", "./hidden-check"}

// A visit is the life of one session.
type visit struct {
	uses    []use
	passing string
	hasty   time.Duration // if not 0, the harness ends this long after its start at the latest, whatever is under way
	polite  bool          // it exits, and is not killed
}

func planVisit(random *rand.Rand) *visit {
	v := &visit{passing: passing[random.IntN(len(passing))], polite: random.IntN(4) == 0}
	for _, i := range random.Perm(len(uses))[:3] {
		v.uses = append(v.uses, uses[i])
	}
	if random.IntN(3) == 0 {
		v.hasty = 1 + time.Duration(random.Int64N(int64(5*time.Second)))
	}
	return v
}

// An orphan is a process that the daemon had listed in a job when its harness ended.
type orphan struct {
	use
	cgroup.Process
	owner string
}

type sessions struct {
	mu        sync.Mutex
	harnesses []*standin.Harness
	orphans   []orphan
}

func (s *soak) prepareSessions() {
	s.Write(".tollrun.toml", "[admission.guard]\nresource = \"checks\"\ntoolchains = [\"make\"]\n")
	s.Write("Makefile", "test:\n\t@sleep 1\n")
	s.Write("hidden-check", "#!/bin/sh\nmake test\n")
}

// decoy starts an outsider that looks like what a call leaves behind.
func (s *soak) decoy(vars ...string) {
	cmd := s.Command("sh", "-c", "sleep 6 &")
	cmd.Env = slices.Concat(cmd.Env, vars)
	if err := cmd.Run(); err != nil {
		s.T.Error(err)
	}
}

func (s *soak) visit(id string, v *visit) {
	// One decoy has the session's id but is older than any call. The other is born in a call, and has no id.
	s.decoy("CLAUDE_CODE_SESSION_ID=" + id)
	kills := s.daemonKills.Load()
	up := s.ask(protocol.Request{Op: protocol.OpAgent}).Agent != nil
	h, err := standin.Start(standin.Options{Dir: s.Dir, Vars: s.Vars, Session: id, Patience: 2 * testutil.Patience, Fail: func(err error) { s.T.Error(err) }})
	if err != nil {
		s.T.Error(err)
		return
	}
	s.sessions.mu.Lock()
	s.sessions.harnesses = append(s.sessions.harnesses, h)
	s.sessions.mu.Unlock()

	calls := s.work(h, v)
	// A hook that found no daemon fails open, so only an undisturbed session must be known in full.
	known := s.known(h, v, calls)
	for deadline := time.Now().Add(testutil.Patience); v.hasty == 0 && up && kills == s.daemonKills.Load() && len(known) < len(calls); known = s.known(h, v, calls) {
		if time.Now().After(deadline) {
			s.T.Errorf("of %+v in %s, only these are in jobs: %+v", v.uses, id, known)
			break
		}
		time.Sleep(500 * time.Millisecond)
	}
	if v.polite {
		h.Exit()
	} else {
		h.Kill()
	}
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	s.sessions.orphans = append(s.sessions.orphans, known...)
}

// work makes the calls of a visit. Claude Code begins one only when the last has
// returned or gone to the background, and gives the daemon no other way to tell them apart.
func (s *soak) work(h *standin.Harness, v *visit) (calls []*standin.Call) {
	late := time.After(cmp.Or(v.hasty, 4*testutil.Patience))
	inTime := func(event <-chan struct{}) bool {
		select {
		case <-event:
			return true
		case <-late:
			return false
		}
	}
	for _, u := range v.uses {
		call := u.start(h, u.text)
		calls = append(calls, call)
		s.decoy()
		if !inTime(call.Started()) || u.returns && !inTime(call.Done()) {
			return calls
		}
	}
	if check := h.Start(v.passing); inTime(check.Done()) && check.Wait().Code != 0 {
		s.T.Errorf("%s of %s: %+v", v.passing, h.Session, check.Wait())
	}
	return calls
}

// known returns the processes that stay, as far as the daemon has them in jobs.
func (s *soak) known(h *standin.Harness, v *visit, calls []*standin.Call) (known []orphan) {
	var listed []protocol.Process
	for _, session := range s.ask(protocol.Request{Op: protocol.OpSessions}).Sessions {
		for _, id := range session.Jobs {
			if session.PID != h.PID || !session.Alive {
				break
			}
			if job := s.ask(protocol.Request{Op: protocol.OpShow, ID: id}).Job; job != nil {
				listed = append(listed, job.Processes...)
			}
		}
	}
	for i, call := range calls {
		pid, _ := strconv.Atoi(strings.TrimSpace(call.SoFar().Output)) // 0 until it has started
		if !slices.ContainsFunc(listed, func(p protocol.Process) bool { return p.PID == pid }) {
			continue
		}
		if process, err := cgroup.FindProcess(pid); err == nil {
			known = append(known, orphan{v.uses[i], process, h.Owner()})
		}
	}
	return known
}

// judgeSessions ends with nothing left of any session.
func (s *soak) judgeSessions() {
	which := func(matches func(orphan) bool) func() []string {
		return func() (found []string) {
			for _, o := range s.sessions.orphans {
				if matches(o) {
					found = append(found, fmt.Sprint(o.name, " of ", o.owner, ", pid ", o.PID))
				}
			}
			return found
		}
	}
	wantNone(s.T, "orphans that outlived their grace", which(func(o orphan) bool { return !o.kept && o.Alive() }))
	if ended := which(func(o orphan) bool { return o.kept && !o.Alive() })(); len(ended) > 0 {
		s.T.Errorf("ended, although they had detached on purpose: %q", ended)
	}
	_, err := s.Client().Ask(protocol.Request{Op: protocol.OpClean, All: true}, testutil.Patience)
	testutil.Must(s.T, err)
	wantNone(s.T, "orphans that outlived clean --all", which(func(o orphan) bool { return o.Alive() }))
	s.T.Logf("%d sessions left %d known orphans", len(s.sessions.harnesses), len(s.sessions.orphans))
	if len(s.sessions.orphans) == 0 {
		s.T.Error("too few sessions to have left an orphan")
	}
	s.settle()
	// What is left was never a job: its harness died within moments of starting it, or while no daemon ran.
	for _, h := range s.sessions.harnesses {
		_ = h.Close() // Fail has heard of it
	}
}
