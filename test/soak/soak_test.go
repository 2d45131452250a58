//go:build linux && guest

// Package soak runs many unruly jobs and sessions while wrappers, harnesses and the daemon are killed at random.
package soak

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

var (
	jobCount = flag.Int("jobs", 2000, "how many jobs to run")
	seed     = flag.Uint64("seed", 0, "fixes the jobs and the kills; 0 takes a new one")
	tracer   = flag.String("tracer", "ebpf", "the daemon's evidence.tracer")
)

const (
	capacity = 3
	callers  = 5
	// pids are few, so that each is used many times over.
	pids = "2000"
)

type soak struct {
	*testutil.Env
	witness     *witness
	trace       *trace
	sessions    sessions
	kills       sync.WaitGroup
	daemonKills atomic.Int64
}

// An attempt is a step and what its caller saw.
type attempt struct {
	step
	killed bool // the wrapper was, by us
	exit   int
	stderr string
}

func TestSoak(t *testing.T) {
	if !testutil.InGuest() {
		t.Fatal("this kills processes and runs out of memory on purpose: use make soak")
	}
	s := &soak{Env: testutil.New(t)}
	s.Config(fmt.Sprintf(`admission.resources.build.capacity = %d
		admission.resources.checks.capacity = 1
		evidence.tracer = %q
		sessions.orphan_grace = "1s"
		jobs = {grace = "500ms", idle_exit = "1h"}`, capacity, *tracer))
	s.prepareSessions()
	testutil.Must(t, os.WriteFile("/proc/sys/kernel/pid_max", []byte(pids), 0))
	s.trace = startTrace(t, s.Tollrun)
	s.witness = newWitness(t, filepath.Join(s.Dir, "starts"))
	processesBefore := processes(t)
	s.NeedCgroup()
	s.try(step{kind: kinds[0], label: "warm-up"})
	s.control()
	s.visit("warm-up", &visit{passing: "make test", polite: true})
	s.settle()
	rested := s.footprint()

	started := time.Now()
	*seed = cmp.Or(*seed, rand.Uint64N(1e9))
	t.Logf("seed %d, tracer %s", *seed, *tracer)
	attempts := s.run(plan(*seed, *jobCount))
	s.judgeSessions()
	outcomes := s.judge(attempts)
	t.Logf("%d jobs in %s, %d wrappers and %d daemons killed; outcomes %v", len(attempts),
		time.Since(started).Round(time.Second), countKilled(attempts), s.daemonKills.Load(), outcomes)
	if most := s.witness.mostAtOnce(); most != capacity {
		t.Errorf("at most %d ran at once, with %d slots", most, capacity)
	}
	if countKilled(attempts) == 0 || s.daemonKills.Load() == 0 {
		t.Error("too few jobs to have killed both a wrapper and a daemon")
	}

	wantNone(t, "left in the idle daemon", func() []string { return s.footprint().beyond(rested) })
	if result := s.Run("daemon", "stop"); result.Code != 0 {
		t.Errorf("daemon stop: %+v", result)
	}
	s.judgeBystanders()
	wantNone(t, "cgroups left", func() []string { return cgroups(t) })
	wantNone(t, "processes left", func() []string {
		return slices.DeleteFunc(processes(t), func(p string) bool { return slices.Contains(processesBefore, p) })
	})
}

func (s *soak) run(steps []step) []attempt {
	attempts := make([]attempt, len(steps))
	visiting := make(chan struct{}, 3)
	var next atomic.Int64
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(steps); i = int(next.Add(1)) - 1 {
				if v := steps[i].visit; v != nil {
					visiting <- struct{}{}
					running.Go(func() { s.visit(fmt.Sprint("session-", i), v); <-visiting })
				}
				attempts[i] = s.try(steps[i])
				if (i+1)%200 == 0 {
					s.T.Logf("%d of %d", i+1, len(steps))
				}
			}
		})
	}
	running.Wait()
	s.kills.Wait()
	return attempts
}

func (s *soak) try(st step) attempt {
	a := attempt{step: st}
	script := fmt.Sprintf("CODE=%d; echo %s $$ >%s; %s", st.code, st.label, s.witness.path, st.script)
	cmd := s.Command(s.Tollrun, slices.Concat([]string{"admission", "run", "--resource", "build", "--label", st.label}, st.flags, []string{"--", "sh", "-c", script})...)
	// A file, because leftovers would hold a pipe open.
	stderr, err := os.CreateTemp(s.Dir, "stderr")
	if err == nil {
		defer os.Remove(stderr.Name())
		defer stderr.Close()
		cmd.Stderr = stderr
		err = cmd.Start()
	}
	if err != nil {
		s.T.Error(err)
		return a
	}
	if st.killDaemon > 0 {
		s.kills.Go(func() { time.Sleep(st.killDaemon); s.killDaemon() })
	}
	limit := 2 * testutil.Patience
	if st.killWrapper > 0 {
		limit = st.killWrapper
	}
	killer := time.AfterFunc(limit, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // the status is judged later
	fired := !killer.Stop()
	said, err := os.ReadFile(stderr.Name())
	if err != nil {
		s.T.Error(err)
	}
	a.exit, a.stderr = cmd.ProcessState.ExitCode(), string(said)
	a.killed = fired && cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if a.killed && st.killWrapper == 0 {
		s.T.Errorf("%s: the wrapper hung: %s", st.label, said)
	}
	return a
}

// ask starts no daemon. The reply is empty if none answers.
func (s *soak) ask(request protocol.Request) protocol.Reply {
	conn, err := s.Client().Dial()
	if err != nil {
		return protocol.Reply{}
	}
	defer conn.Close()
	reply, _ := conn.Call(request)
	return reply
}

// killDaemon kills the one that answers, if any does.
func (s *soak) killDaemon() {
	reply := s.ask(protocol.Request{Op: protocol.OpAgent})
	if reply.Agent == nil {
		return
	}
	agent, err := cgroup.FindProcess(reply.Agent.PID)
	if err == nil {
		err = agent.Signal(syscall.SIGKILL)
	}
	if err == nil {
		s.daemonKills.Add(1)
	} else if !errors.Is(err, cgroup.ErrGone) {
		s.T.Error(err)
	}
}

func (s *soak) settle() {
	wantNone(s.T, "jobs that never completed", func() (live []string) {
		for _, job := range testutil.JSON[[]protocol.Job](s.Env, "jobs") {
			if job.State != protocol.Completed {
				live = append(live, fmt.Sprint(job.Label, " ", job.State))
			}
		}
		return live
	})
}

func countKilled(attempts []attempt) (n int) {
	for _, a := range attempts {
		if a.killed {
			n++
		}
	}
	return n
}
