// Package scheduler decides what happens to jobs: who starts, who waits, who is
// paused or stopped, and who is told. It is pure. Events and the time go in and
// effects come out; it does no I/O, reads no clock and starts no goroutine.
//
// Each file has one concern, with the events that drive it. A Scheduler is not
// safe for concurrent use: package loop holds it.
package scheduler

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Client names one connection that waits for replies. Zero is none.
type Client uint64

// Event is something that happened: a request, a sample, a process that ended.
type Event interface{ apply(*Scheduler) }

// Options are what never changes while a daemon runs.
type Options struct {
	Boot       string
	Sidecar    bool
	HasCgroups bool
	// CountsFetches is true where a tracer sees git's lazy fetches.
	CountsFetches bool
	Seed          [32]byte // of the ids
}

// Scheduler holds every job that is not completed, and every session.
type Scheduler struct {
	options  Options
	settings *settings.Settings
	random   *rand.Rand
	now      time.Time // of the event being handled
	effects  []Effect  // of that event

	queue    *queue.Queue
	jobs     map[string]*liveJob
	started  []*liveJob                // those that have a tree, oldest first
	byMain   map[proc.Process]*liveJob // those that a wrapper submitted
	byClient map[Client]*liveJob

	sessions     []*session.Session // oldest first
	news         session.News
	delivering   map[Client][]session.Item // what was taken from it, until the hook has its reply
	hold         *session.Hold
	stateChanged bool

	rewrites    expiring[callKey, rewrittenCall]
	places      expiring[placeKey, time.Time]
	machine     Machine
	leftInTmpfs int64
	pauseGuess  int64     // the size that the jobs ahead of the paused ones reached
	announced   time.Time // when waiters last heard of their places
	completed   int
	stopAsked   bool // by a client
	stopping    bool
}

// A liveJob is a job that is not completed.
type liveJob struct {
	job.Record

	inQueue   bool // as a waiter or a holder
	admitted  bool
	prepared  bool // its tree was asked for while it still waited
	hasTree   bool
	recovered bool
	saved     bool
	suspended bool // its wrapper is stopped, as by Ctrl-Z

	wrapper     *wrapperLink
	ancestors   []proc.Process // of its wrapper
	caller      Client         // a hook or an adoption that waits for it to start
	watchers    []Client       // wait for it to complete
	userNotices []string       // go with the hook's last reply
	behind      string         // whom it last waited behind

	// These are zero unless that is being waited for.
	claimBy  time.Time // a grant lapses
	reportBy time.Time // an exit status that has not come is given up
	goneBy   time.Time // a job that was told to stop counts as stuck

	stuck        bool
	cleaned      bool // its orphan grace is over
	leftovers    int  // processes that outlived the main one
	usage        usage
	pause        *pause
	turn         *turn
	granted      time.Time // when its hook was let go
	returned     bool      // its call has, with callsExit if the harness told it
	callsExit    *int
	killedAlone  bool
	pausedFor    time.Duration
	heldEarly    bool // the runner's word came before its tree did
	onTrial      bool
	pausedEnough bool // it is not paused in mid-run again
	// allowance is the size that a paused job was expected to reach when it was resumed.
	allowance int64
}

// New returns a scheduler with no job.
func New(options Options, current *settings.Settings) *Scheduler {
	return &Scheduler{
		options: options, settings: current, random: rand.New(rand.NewChaCha8(options.Seed)), queue: queue.New(current.QueueLimits()),
		jobs: map[string]*liveJob{}, byMain: map[proc.Process]*liveJob{}, byClient: map[Client]*liveJob{},
		delivering: map[Client][]session.Item{},
	}
}

// Handle takes in one event, and returns what is to be done, in order.
func (s *Scheduler) Handle(now time.Time, event Event) []Effect {
	s.now = now
	event.apply(s)
	if s.stateChanged {
		s.stateChanged = false
		s.emit(SaveState{s.state()})
	}
	effects := s.effects
	s.effects = nil
	return effects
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

func (s *Scheduler) newID() string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	id := make([]byte, 8)
	for i := range id {
		id[i] = alphabet[s.random.IntN(len(alphabet))]
	}
	return string(id)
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

// Reconfigured brings a reloaded config. Running jobs keep their limits.
type Reconfigured struct{ Settings *settings.Settings }

func (e Reconfigured) apply(s *Scheduler) {
	s.settings = e.Settings
	s.queue.SetLimits(e.Settings.QueueLimits())
	s.limitPool()
	s.dispatch()
}
