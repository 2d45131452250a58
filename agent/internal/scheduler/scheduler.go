// Package scheduler follows each job through its life: who starts, who waits, who is
// frozen or stopped, and who is told. Package queue decides on order and cores, and
// package memory on memory. It is pure: events and the time go in and effects come
// out, and it does no I/O, reads no clock and starts no goroutine.
//
// Each file has one concern, and files call one way: handle.go calls the events'
// files, those call dispatch.go and lifecycle.go, and all end in this one.
// A Scheduler is not safe for concurrent use: package loop holds it.
package scheduler

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/memory"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Options are what never changes while a daemon runs.
type Options struct {
	Boot       string
	Sidecar    bool
	HasCgroups bool
	// HasFreezer is true where a tree is frozen without signals, which a wrapper would take for a Ctrl-Z.
	HasFreezer bool
	// CountsFetches is true where a tracer sees git's lazy fetches.
	CountsFetches bool
	Seed          [32]byte // of the ids
}

// Scheduler holds every job that is not completed, and every session.
type Scheduler struct {
	options  Options
	settings *settings.Settings
	random   *rand.Rand

	// These are of the event being handled.
	now          time.Time
	effects      []Effect
	stateChanged bool // the sessions or the news are to be stored
	replan       bool // a waiter may fit now, or a lease may be due

	queue    *queue.Queue
	jobs     map[string]*liveJob
	started  []*liveJob                // those that have a tree, oldest first
	byMain   map[proc.Process]*liveJob // by their main process, once that is known
	byClient map[Client]*liveJob

	sessions   []*session.Session // oldest first
	news       session.News
	delivering map[Client][]session.Item // what was taken from it, until the hook has its reply
	pause      *session.Pause

	machine     Machine
	trend       machineTrend
	plan        memory.Plan // the last one
	stuckSince  time.Time   // when the plans began to be Stuck, or zero
	leftInTmpfs int64

	rewrites  expiring[callKey, rewrittenCall]
	places    expiring[placeKey, place]
	announced time.Time // when waiters last heard of their places
	completed int
	stopAsked bool // by a client
	stopping  bool
}

type callKey struct {
	user job.User
	id   string
}

// A rewrittenCall is what the wrappers of one rewritten command share.
type rewrittenCall struct {
	firstSubmitted time.Time // its one wait counts from here
	returned       bool
}

// A place is what the queue keeps for a caller who may come back.
type place struct {
	since time.Time
	// missedTurn is true if it had reached the front.
	missedTurn bool
}

// New returns a scheduler with no job.
func New(options Options, current *settings.Settings) *Scheduler {
	return &Scheduler{
		options: options, settings: current, random: rand.New(rand.NewChaCha8(options.Seed)), queue: queue.New(current.QueueLimits()),
		jobs: map[string]*liveJob{}, byMain: map[proc.Process]*liveJob{}, byClient: map[Client]*liveJob{},
		delivering: map[Client][]session.Item{},
	}
}

func (s *Scheduler) emit(effect Effect) { s.effects = append(s.effects, effect) }

func (s *Scheduler) reply(to Client, reply protocol.Reply) {
	if to != 0 {
		s.emit(Reply{to, reply})
	}
}

func (s *Scheduler) refuse(to Client, code protocol.Code, message string) {
	s.reply(to, protocol.Reply{Error: &protocol.Error{Code: code, Message: message}})
}

func (s *Scheduler) answerCaller(j *liveJob, reply protocol.Reply) {
	if j.caller != nil {
		s.reply(j.caller.client, reply)
		delete(s.byClient, j.caller.client)
		j.caller = nil
	}
}

func (s *Scheduler) save(j *liveJob) {
	j.stored = true
	s.emit(SaveJob{j.Clone()})
}

func (s *Scheduler) newID() string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	id := make([]byte, 8)
	for i := range id {
		id[i] = alphabet[s.random.IntN(len(alphabet))]
	}
	return string(id)
}

// add makes a job live. Reporter says whether someone will tell its exit status.
func (s *Scheduler) add(r job.Record, reporter bool) *liveJob {
	r.ID = s.newID()
	r.Created = s.now
	r.Life = job.New(s.now, reporter)
	r.Run.Boot = s.options.Boot
	r.Run.Since = s.now
	r.Run.Group = cmp.Or(r.Run.Group, r.ID)
	if r.Git != nil {
		r.Git.FetchesCounted = s.options.CountsFetches
	}
	j := &liveJob{Record: r}
	s.jobs[j.ID] = j
	s.setMain(j, r.Run.Main)
	return j
}

func (s *Scheduler) setMain(j *liveJob, main proc.Process) {
	j.Run.Main = main
	j.PID = main.PID
	// An adoption lies within the job whose main process it takes.
	if main != (proc.Process{}) && j.Kind != protocol.Adopted {
		s.byMain[main] = j
	}
}

// MaxLiveJobs bounds the jobs of one account.
const MaxLiveJobs = 2000

func (s *Scheduler) hasAllItsJobs(user job.User) bool {
	if len(s.jobs) < MaxLiveJobs {
		return false
	}
	account := user.Account(s.options.Sidecar)
	count := 0
	for _, j := range s.jobs {
		if j.Account(s.options.Sidecar) == account {
			count++
		}
	}
	return count >= MaxLiveJobs
}

// where returns the jobs that match, oldest first, so that effects do not depend on a map's order.
func (s *Scheduler) where(matches func(*liveJob) bool) []*liveJob {
	var found []*liveJob
	for _, j := range s.jobs {
		if matches(j) {
			found = append(found, j)
		}
	}
	slices.SortFunc(found, func(a, b *liveJob) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return found
}

func (s *Scheduler) session(id string) *session.Session {
	if i := slices.IndexFunc(s.sessions, func(each *session.Session) bool { return each.ID == id }); i >= 0 {
		return s.sessions[i]
	}
	return nil
}

func (s *Scheduler) sessionOf(harness proc.Process) *session.Session {
	if i := slices.IndexFunc(s.sessions, func(each *session.Session) bool { return each.Process == harness }); i >= 0 {
		return s.sessions[i]
	}
	return nil
}

func (s *Scheduler) callOf(j *liveJob) *session.Call {
	if from := s.session(j.Session); from != nil {
		if i := slices.IndexFunc(from.Calls(), func(c *session.Call) bool { return c.Job == j.ID }); i >= 0 {
			return from.Calls()[i]
		}
	}
	return nil
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// launchedBy returns the live session that stands for a hookless one, or nil.
func (s *Scheduler) launchedBy(outer *session.Session) *session.Session {
	if outer.Hookless == nil {
		return nil
	}
	if inner := s.session(outer.Hookless.Launched); inner != nil && inner.Alive() {
		return inner
	}
	return nil
}
