//go:build unix

// Package peers keeps each session from harming another. It knows whose a process
// is and where each session works, and tells the models of signals between them.
package peers

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	// lately is how long a session counts as working in a directory after its last call or turn there.
	lately = 2 * time.Hour
	// The rest bounds what one session can make the daemon keep.
	maxDirs    = 32
	maxNews    = 8
	maxNoticed = 64
)

// Options are what a Registry works with.
type Options struct {
	Tracer *tracing.Tracer
	// Sessions lists those of every user.
	Sessions func() []protocol.Session
	// JobOf returns the running job that holds a process, or the zero Job.
	JobOf func(proc.Process) protocol.Job
	// IsShared is true for a server that works for several owners, and IsPersonal for the user's editor or browser.
	IsShared, IsPersonal func(proc.Process) bool
	// Note stores a record for the audit.
	Note func(verdict.Note) bool
}

// A Registry is safe for concurrent use.
type Registry struct {
	Options
	ctx context.Context

	mu       sync.Mutex
	lastID   uint64
	sessions map[proc.Process]*Session // by harness; some may have ended
}

// A Session is one harness that owns its children.
type Session struct {
	Harness proc.Process
	User    job.User
	id      uint64
	outer   *Session // the one that started it
	adapter string
	project string

	// The Registry's mutex guards the rest.
	owner   string   // its latest conversation
	latest  []string // the directories of its latest call
	worked  map[string]time.Time
	news    []string
	noticed map[noticed]time.Time
	awaited int // processes of its own that another session has signalled
	lift    lift
	// hookless is true for a session that announces no call, and so may be at work at any time.
	hookless bool
}

// Name is how a session is named to another.
func (s *Session) Name() string { return fmt.Sprintf("another agent (%s)", s.where()) }

func (s *Session) where() string { return s.adapter + " in " + s.project }

// Within reports whether s is outer, or was started from inside it. No session is within nil.
func (s *Session) Within(outer *Session) bool {
	for each := s; each != nil; each = each.outer {
		if each == outer {
			return true
		}
	}
	return false
}

// New returns a Registry that works until ctx ends.
func New(ctx context.Context, options Options) *Registry {
	return &Registry{Options: options, ctx: ctx, sessions: map[proc.Process]*Session{}}
}

// Recover takes in the sessions of the last daemon, given the processes of each job. They count as having worked just now.
func (r *Registry) Recover(processesOf func(job string) []protocol.Process) {
	for _, view := range r.Sessions() {
		harness, err := proc.Find(view.PID)
		if err != nil || !view.Alive {
			continue
		}
		if s := r.begin(harness, view.Harness, view.Project); s != nil {
			r.mu.Lock()
			s.work([]string{view.Worktree})
			r.mu.Unlock()
		}
		for _, id := range view.Jobs {
			for _, member := range processesOf(id) {
				if p, err := proc.Find(member.PID); err == nil && r.SessionOf(p) != nil {
					r.Tracer.Rejoin(harness, p)
				}
			}
		}
	}
}

// begin returns a harness's session, which is nil if the harness is gone.
func (r *Registry) begin(harness proc.Process, adapter, project string) *Session {
	if s := r.session(harness); s != nil {
		return s
	}
	described, err := harness.Describe()
	if err != nil {
		return nil
	}
	s := &Session{
		Harness: harness, User: job.User{UID: described.UID, Container: described.Container}, outer: r.SessionOf(harness),
		adapter: display.Cut(adapter, job.MaxName), project: display.Cut(project, job.MaxPath),
		worked: map[string]time.Time{}, noticed: map[noticed]time.Time{},
	}
	s.lift.always = harness.HasVariable([]string{peerKillOverride + "=1"}) >= 0
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.sessions, func(p proc.Process, _ *Session) bool { return !p.Alive() })
	r.lastID++
	s.id = r.lastID
	s = cmp.Or(r.sessions[harness], s) // two hooks may run at once
	r.sessions[harness] = s
	r.tellKernel(s)
	return s
}

// session returns nil unless the process is the harness of a live one.
func (r *Registry) session(harness proc.Process) *Session {
	r.mu.Lock()
	s := r.sessions[harness]
	r.mu.Unlock()
	if s == nil || !harness.Alive() {
		return nil
	}
	return s
}

func (r *Registry) live() []*Session {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.sessions))
	r.mu.Unlock()
	all = slices.DeleteFunc(all, func(s *Session) bool { return !s.Harness.Alive() })
	slices.SortFunc(all, func(a, b *Session) int { return proc.ByAge(a.Harness, b.Harness) })
	return all
}

// Hook takes in one run of a session's hook. The tracer must watch the harness by then,
// and a new harness must still be in the job that started it.
func (r *Registry) Hook(hook, harness proc.Process, event protocol.HookEvent) {
	s := r.begin(harness, event.Adapter, event.Harness.Project)
	if s == nil {
		return
	}
	r.Tracer.AwaitCrossings()
	if event.Command != nil && len(event.Command.PeerKills) > 0 {
		r.expectKills(s, hook, event.Command.PeerKills)
	}
	if event.Command != nil && len(event.Command.PeerWork) > 0 {
		r.tellOfTakenWork(s, event)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.owner = display.Cut(event.Owner(), job.MaxName)
	s.hookless = hook == harness
	switch command := event.Command; {
	case command != nil:
		s.work(append([]string{command.Dir}, command.Dirs...))
	case event.Moment == protocol.Stop, event.Moment == protocol.AfterCall:
		// A turn may have changed files with no shell call.
		s.work(s.latest)
	}
	if s.lift.follow(event, time.Now()) {
		r.tellKernel(s)
	}
}

// tellOfTakenWork tells each session whose work a call takes under an override.
func (r *Registry) tellOfTakenWork(from *Session, event protocol.HookEvent) {
	what := "a command"
	if at := slices.IndexFunc(event.Records, func(record protocol.Record) bool { return slices.Contains(workRules, record.Rule) }); at >= 0 {
		if argv := event.Records[at].Argv; verdict.IsGit(argv) {
			what = "`git " + display.Cut(verdict.Subcommand(argv), 20) + "`"
		}
	}
	for _, to := range r.live() {
		if to.User == from.User && slices.Contains(event.Command.PeerWork, to.id) {
			r.Tell(to, fmt.Sprintf("tollrun: %s used an override to run %s on your worktree. "+
				"Your uncommitted changes or stash entries may be gone: check `git status` and `git stash list` before you go on.", from.Name(), what))
		}
	}
}

var workRules = []string{classifier.RulePeerChanges, classifier.RulePeerWorktree, classifier.RuleIndexLock, classifier.RulePeerStash}

// work notes that a session works in these directories, or with none in its project.
func (s *Session) work(dirs []string) {
	const mostAtOnce = 8
	dirs = slices.DeleteFunc(slices.Clone(dirs[:min(len(dirs), mostAtOnce)]), func(dir string) bool { return dir == "" || len(dir) > job.MaxPath })
	if len(dirs) == 0 {
		dirs = []string{s.project}
	}
	s.latest = dirs
	for _, dir := range dirs {
		s.worked[dir] = time.Now()
	}
	keepNewest(s.worked, maxDirs)
}

func keepNewest[Key comparable](times map[Key]time.Time, most int) {
	for len(times) > most {
		delete(times, slices.MinFunc(slices.Collect(maps.Keys(times)), func(a, b Key) int { return times[a].Compare(times[b]) }))
	}
}

// workers describes the live sessions that a viewer may know of, and whose paths mean the same to it.
func (r *Registry) workers(viewer job.Viewer, caller *Session) (workers []protocol.Worker) {
	live := r.withoutLaunchers(r.live())
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range live {
		if !viewer.MayUse(s.User) || s.User.Container != viewer.Container {
			continue
		}
		worker := protocol.Worker{ID: s.id, Name: s.Name(), Caller: s == caller, Lives: append([]string{s.project}, s.latest...)}
		for dir, at := range s.worked {
			if time.Since(at) < lately || s.hookless {
				worker.Lately = append(worker.Lately, dir)
			} else {
				worker.Earlier = append(worker.Earlier, dir)
			}
		}
		workers = append(workers, worker)
	}
	return workers
}

// withoutLaunchers leaves out each `tollrun session` that only launched a harness with hooks. The scheduler lists the two as one.
func (r *Registry) withoutLaunchers(live []*Session) []*Session {
	return slices.DeleteFunc(slices.Clone(live), func(s *Session) bool {
		return slices.ContainsFunc(live, func(inner *Session) bool { return inner.outer == s }) &&
			!slices.ContainsFunc(r.Sessions(), func(listed protocol.Session) bool { return listed.PID == s.Harness.PID })
	})
}

// TakeNews returns the lines that a harness's model has yet to hear.
func (r *Registry) TakeNews(harness proc.Process) (news []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.sessions[harness]; s != nil {
		news, s.news = s.news, nil
	}
	return news
}

// Tell keeps a line for a session's model, unless many wait already.
func (r *Registry) Tell(s *Session, line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(s.news) < maxNews {
		s.news = append(s.news, line)
	}
}

// Record lists in the audit what a session was refused, or did under an override.
func (r *Registry) Record(s *Session, kind verdict.NoteKind, rule, command, reason string) {
	r.mu.Lock()
	origin := verdict.Origin{UID: s.User.UID, Container: s.User.Container, Adapter: s.adapter, Owner: s.owner}
	r.mu.Unlock()
	r.Note(verdict.Note{ID: rand.Text(), Time: time.Now().Round(0), Origin: origin, Kind: kind, Rule: rule, Command: command, Reason: reason})
}
