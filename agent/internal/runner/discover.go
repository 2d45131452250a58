//go:build unix

package runner

import (
	"cmp"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// jobAge is how long a process must live to become a job. A shorter one costs nothing.
	jobAge = 100 * time.Millisecond
	// execTime is how long a child may take to call exec on a busy machine. Until then a hook looks like any other child.
	execTime = 2 * time.Second
	// placingTime is the longest that a found process may take to become a tree.
	placingTime = 10 * time.Second
	// reportAgainAfter doubles with each report of a process that is still in no tree.
	reportAgainAfter = 250 * time.Millisecond
)

// discovery finds the process trees of sessions among the processes that are new
// in a tick: the harness's children, and what a call left behind.
type discovery struct {
	*Runner
	pending []proc.Process // not yet old enough to tell, oldest first
	// placing are those that the scheduler was told of. Their children stay
	// pending, in case the parent ends before its tree is made.
	placing   map[proc.Process]*placing
	reports   []func()        // one for each that this tick has found
	unsettled []proc.Process  // those that may yet turn out to be shared servers or the user's own programs
	young     bool            // a session's process is about to be old enough
	known     map[string]bool // the sessions whose earlier children were taken in
}

// A placing is a found process that has no tree yet.
type placing struct {
	found   scheduler.Found
	since   time.Time
	repeats int // of its report
}

func newDiscovery(r *Runner) discovery {
	return discovery{Runner: r, placing: map[proc.Process]*placing{}, known: map[string]bool{}}
}

// nextLook is soon after a call began, and rare in a session where nothing happens.
func (d *discovery) nextLook(s scheduler.WatchedSession, last time.Time) time.Time {
	if s.Expecting {
		return last.Add(urgentSample)
	}
	if !d.known[s.ID] || len(d.placing) > 0 {
		return last.Add(fastestSample)
	}
	if s.Hookless {
		return last.Add(jobAge)
	}
	next, soon := last.Add(idleSample), d.firstLook()
	for _, call := range s.Calls {
		var at time.Time
		switch {
		case call.Began.IsZero(), call.Placed && call.Returned.IsZero():
			continue
		case call.Returned.IsZero() && call.Began.After(last):
			at = call.Began.Add(soon)
		case call.Returned.IsZero() && call.Shell == 0 && last.Sub(call.Began) < 2*jobAge:
			at = last.Add(min(soon, fastestSample))
		case call.Returned.IsZero():
			// A heavy program may start in it at any moment.
			at = last.Add(min(fastestSample+last.Sub(call.Began)/200, slowestSample))
		case last.Sub(call.Returned) < 2*jobAge:
			at = later(last, call.Returned).Add(jobAge)
		default:
			continue
		}
		if at.Before(next) {
			next = at
		}
	}
	if at := last.Add(soon); d.young && at.Before(next) {
		return at
	}
	return next
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (d *discovery) look(sessions []scheduler.WatchedSession, started []proc.Status) {
	d.forgetSessions(sessions)
	d.young = false
	if len(sessions) == 0 {
		d.pending = nil
		clear(d.placing)
		return
	}
	for _, row := range started {
		d.pending = append(d.pending, row.Process)
	}
	for _, s := range sessions {
		if !d.known[s.ID] {
			d.known[s.ID] = true
			children, _ := s.Process.Children() // none if it has ended
			d.pending = append(d.pending, children...)
		}
	}
	slices.SortFunc(d.pending, proc.ByAge)
	d.pending = slices.Compact(d.pending)

	undecided := map[int]bool{}
	for p, each := range d.placing {
		if id, _ := d.Holder(p); id != "" || !p.Alive() || time.Since(each.since) > placingTime {
			delete(d.placing, p)
			if t := d.tree(id); t == nil || t.record.Run.Main != p { // it gets no lease of its own
				d.unleased.release(p)
			}
		} else {
			undecided[p.PID] = true
			d.reportAgain(each)
		}
	}
	d.pending = slices.DeleteFunc(d.pending, func(p proc.Process) bool {
		row, err := p.Status()
		if d.placing[p] != nil || err != nil || row.Ended {
			return true
		}
		// A leftover has lost its parent, but is still in the Unix session of its call's shell.
		if undecided[row.Parent] || undecided[row.Session] || !d.decide(row, sessions) {
			undecided[p.PID] = true
			return false
		}
		_, undecided[p.PID] = d.placing[p]
		return true
	})
}

// report tells the scheduler what the last look found.
func (d *discovery) report() {
	for _, report := range d.reports {
		report()
	}
	d.reports = nil
}

// reportAgain is for a leftover that was sent to its call's tree just as that ended.
func (d *discovery) reportAgain(p *placing) {
	if p.found.Leftover && time.Since(p.since) > reportAgainAfter<<p.repeats {
		p.repeats++
		d.Loop.Post(p.found)
	}
}

func (d *discovery) forgetSessions(sessions []scheduler.WatchedSession) {
	gone := func(id string, _ bool) bool {
		return !slices.ContainsFunc(sessions, func(s scheduler.WatchedSession) bool { return s.ID == id })
	}
	maps.DeleteFunc(d.known, gone)
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.handedBack, gone)
}

// decide reports a process if it is the root of a session's tree. It returns false if it is too early to tell.
func (d *discovery) decide(row proc.Status, sessions []scheduler.WatchedSession) (decided bool) {
	age := row.Age()
	started := time.Now().Add(-age)
	var from scheduler.WatchedSession
	if i := slices.IndexFunc(sessions, func(s scheduler.WatchedSession) bool { return s.Process.PID == row.Parent && s.Process.Alive() }); i >= 0 {
		from = sessions[i]
	}
	leftover := from.ID == ""
	if leftover {
		from = d.sessionOfLeftover(row, started, sessions)
	}
	if from.ID == "" {
		// Its parent may be a call's shell that is about to end, or its call newer than this tick's list.
		return d.sampler.last.Sub(started) >= jobAge
	}
	argv := row.Argv()
	// Between fork and exec a child still looks like its harness.
	unborn := !leftover && slices.Equal(argv, from.Process.Argv())
	tooYoung := age < jobAge && !d.isLarge(row.Process)
	if tooYoung && !from.Expecting || age < execTime && (unborn || len(argv) == 0) {
		d.young = true
		return false
	}
	inCall := slices.ContainsFunc(from.Calls, func(c scheduler.WatchedCall) bool { return c.Covers(started) })
	wrapper := len(argv) > 0 && filepath.Base(argv[0]) == "tollrun"
	server, shared := d.serverOf(row, argv)
	shared = shared && (leftover || !inCall || server.ofHarness)
	if row.PID == os.Getpid() || d.isHarness(row.Process) || isOurs(argv) || leftover && wrapper || isPersonal(argv) || shared {
		if leftover && !isOurs(argv) {
			d.markHandedBack(from.ID)
		}
		if shared || isPersonal(argv) {
			d.Tracer.Share(row.Process)
		}
		if id, _ := d.Holder(row.Process); shared && id == "" && !d.isHarness(row.Process) {
			event := serverFound(row, argv, server)
			event.Session = from.ID
			d.Loop.Post(event)
		}
		return true
	}
	if id, _ := d.Holder(row.Process); id != "" && id != from.Within {
		return true
	}

	found := scheduler.Found{Session: from.ID, Process: row.Process, Leftover: leftover, UnixSession: row.Session}
	found.Child = session.Child{Process: row.Process, Argv: argv, Started: started, HasSessionVariable: len(from.Variables) == 0 || row.HasVariable(from.Variables) >= 0}
	var variables []string
	for _, call := range from.Calls {
		if call.Variable != "" {
			variables = append(variables, call.Variable)
		}
	}
	if i := row.HasVariable(variables); i >= 0 {
		found.Child.Variable = variables[i]
	}
	if tooYoung && !d.isExpected(found) {
		d.young = true
		return false
	}
	fresh := &placing{found: found, since: time.Now()}
	d.placing[row.Process] = fresh
	if !leftover {
		d.unleased.add(row.Process)
	}
	dir := row.Dir()
	d.reports = append(d.reports, func() {
		d.describe(&fresh.found.Facts, from.User, dir, shownArgv(argv, row.Name))
		d.Loop.Post(fresh.found)
	})
	return true
}

func (d *discovery) isExpected(found scheduler.Found) bool {
	return loop.Read(d.Loop, func(s *scheduler.Scheduler) bool { return s.Expects(found) })
}

// shownArgv leaves out a shell's text, which can hold a here-document, and shows its first command.
func shownArgv(argv []string, name string) []string {
	if text, ok := session.ShellText(argv); ok {
		if commands, _ := classifier.Commands(text); len(commands) > 0 && len(commands[0].Argv) > 0 {
			return commands[0].Argv
		}
		return argv[:1]
	}
	if len(argv) == 0 {
		return []string{name}
	}
	return argv
}

// sessionOfLeftover finds the session of a process whose parent has ended. The
// tracer's mark tells. Without one, it must have begun during a call, and carry the harness's ids or be named by the call.
func (d *discovery) sessionOfLeftover(row proc.Status, started time.Time, sessions []scheduler.WatchedSession) (none scheduler.WatchedSession) {
	parent, _ := d.table.Get(row.Parent)
	var likely []scheduler.WatchedSession
	for _, s := range slices.Backward(sessions) { // an inner harness is younger than its outer one
		// Whoever inherits a harness's orphans was there before the harness.
		if proc.ByAge(row.Process, s.Process) < 0 || row.Parent != 1 && (parent.PID == 0 || proc.ByAge(parent.Process, s.Process) > 0) {
			continue
		}
		inCall := slices.ContainsFunc(s.Calls, func(c scheduler.WatchedCall) bool { return c.Covers(started) })
		d.mu.Lock()
		handedBack := d.handedBack[s.ID]
		d.mu.Unlock()
		if handedBack && (!inCall || d.fromUsersShell(row, s)) {
			continue
		}
		if marked, ok := d.Tracer.HarnessOf(row.PID); ok {
			if marked == s.Process {
				return s
			}
			continue
		}
		if inCall && d.belongsTo(row.Process, s.User) && (row.HasVariable(s.Variables) >= 0 || namedByCall(row, started, s.Calls)) && parent.HasVariable(s.Variables) < 0 {
			likely = append(likely, s)
		}
	}
	return likeliest(row, likely)
}

// namedByCall is for a daemon that shows no ids, and left its call before that had a tree: `redis-server --daemonize yes`.
func namedByCall(row proc.Status, started time.Time, calls []scheduler.WatchedCall) bool {
	// Later, the call may stand at a prompt while its user tries the command by hand.
	const within = 5 * time.Second
	name, _, _ := strings.Cut(row.Name, ":") // as in "gunicorn: master"
	runsIt := func(step []string) bool {
		i := slices.IndexFunc(step, func(word string) bool { return filepath.Base(word) == name })
		return i == 0 || i > 0 && classifier.IsLauncher(step)
	}
	return slices.ContainsFunc(calls, func(c scheduler.WatchedCall) bool {
		return c.Covers(started) && started.Sub(c.Began) < within && slices.ContainsFunc(c.Steps, runsIt)
	}) && row.OverwroteEnvironment()
}

// likeliest chooses among sessions whose harnesses set the same variable, as Gemini's do.
func likeliest(row proc.Status, sessions []scheduler.WatchedSession) (none scheduler.WatchedSession) {
	if len(sessions) == 0 {
		return none
	}
	dir := row.Dir() + "/"
	signs := func(s scheduler.WatchedSession) int {
		if slices.ContainsFunc(s.Calls, func(c scheduler.WatchedCall) bool { return c.Shell == row.Session }) {
			return math.MaxInt
		}
		if strings.HasPrefix(dir, s.Project+"/") {
			return len(s.Project)
		}
		return 0
	}
	return slices.MaxFunc(sessions, func(a, b scheduler.WatchedSession) int { return cmp.Compare(signs(a), signs(b)) })
}

// fromUsersShell is true for what was started in a terminal that no job holds, as in a tmux that was handed back.
func (d *discovery) fromUsersShell(row proc.Status, s scheduler.WatchedSession) bool {
	leader, alive := d.table.Get(row.Session)
	if !alive || row.Session == row.PID || row.Session == s.UnixSession || leader.Parent == s.Process.PID {
		return false
	}
	id, _ := d.Holder(leader.Process)
	return id == "" && leader.Age() > execTime
}

func (d *discovery) belongsTo(p proc.Process, user job.User) bool {
	described, err := p.Describe()
	return err == nil && job.User{UID: described.UID, Container: described.Container} == user
}
