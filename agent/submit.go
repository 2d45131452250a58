//go:build unix

package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// submit enters a wrapper's held child, and stays with the wrapper until it returns.
func (s *server) submit(conn *protocol.Conn, p peer, submission protocol.Submission) *protocol.Reply {
	r, notices, err := s.prepare(p, submission)
	if err != nil {
		return new(refusal(protocol.CodeBadRequest, err.Error()))
	}
	line := ancestors(p.process)
	r.Run.Urgent = submission.IndexLocked && slices.ContainsFunc(line, isGit)
	s.watcher.Submitted(p.watched(), submission.Call)

	s.mu.Lock()
	j, reply := s.byMain[r.Run.Main], (*protocol.Reply)(nil)
	switch parent := s.enclosing(p.process, line, r.Job.Kind); {
	case j != nil: // the last daemon died before the wrapper heard from it
	case parent != nil:
		reply = &protocol.Reply{Event: protocol.EventNested, Job: new(parent.viewFor(p))}
	case s.stopping: // the wrapper will find the next daemon
	case s.hasAllItsJobs(p.principal):
		reply = new(refusal(protocol.CodeBusy, fmt.Sprintf("user %s already has %d jobs that wait or run", p.userName(), maxLiveJobs)))
	default:
		j = newLiveJob(r)
		notices = append(notices, s.duplicateNotices(j)...)
		s.enter(j, submission.Wait)
	}
	if j == nil {
		s.mu.Unlock()
		return reply
	}
	wrapper := s.attach(j, notices)
	s.mu.Unlock()
	s.attend(conn, j, wrapper)
	return nil
}

// prepare checks a submission and makes its record.
func (s *server) prepare(p peer, submission protocol.Submission) (r record, notices []string, err error) {
	kind := protocol.Owned
	if submission.Resource != "" {
		kind, err = protocol.Admitted, config.CheckResource(submission.Resource)
	}
	if err != nil {
		return r, nil, err
	}
	if len(submission.Command) == 0 || max(len(submission.GitDir), len(submission.Log)) > maxPath {
		return r, nil, errors.New("a job needs a command, and paths of ordinary length")
	}
	child, err := heldChild(p, submission.Child)
	if err != nil {
		return r, nil, err
	}
	r = newRecord(kind, p.principal, child, submission.Owner, submission.Label, submission.Dir, submission.Command)
	r.Run.Limits, notices, err = resolveLimits(s.settings.current(), s.home.Config(), submission.Resource, submission.Flags, submission.Project)
	if err != nil {
		return r, nil, err
	}
	r.Job.Resource, r.Job.ProjectRoot = submission.Resource, display.Cut(submission.ProjectRoot, maxPath)
	r.Run.Wrapper, r.Run.Mailbox, r.Run.Call = p.process, p.mailbox, display.Cut(submission.Call, maxName)
	r.Run.Pipes = [2]uint64{submission.PipeIn, submission.PipeOut}
	r.Run.Group = groupKey(p, submission, r.Job.ID)
	r.Run.Command = fmt.Sprintf("%x", sha256.Sum224(fmt.Appendf(nil, "%d %q %q %q", p.uid, submission.ProjectRoot, submission.Dir, submission.Digest)))
	if kind == protocol.Admitted {
		r.Run.Size, err = s.store.Size(r.Run.Command)
		s.warn("read a learned size", err)
	} else if submission.GitDir != "" {
		r.Job.Git = s.newGitReport(submission.GitDir)
	}
	if r.Job.Log = submission.Log; r.Job.Log != "" {
		r.Life.Yield(r.Job.Created, "detached")
	}
	return r, notices, nil
}

// heldChild finds the peer's own child, by the pid that it has in the peer's namespace.
func heldChild(p peer, innerPID int) (cgroup.Process, error) {
	matches := func(child cgroup.Process) bool {
		parent, parentErr := child.Parent()
		if parentErr != nil || parent != p.process {
			return false
		}
		described, err := child.Describe()
		return err == nil && described.InnerPID == innerPID && (described.UID == p.uid || p.admin)
	}
	// Listing children can mean reading every process, so first try the pid as it is.
	if child, err := cgroup.FindProcess(innerPID); err == nil && matches(child) {
		return child, nil
	}
	children, err := p.process.Children()
	if i := slices.IndexFunc(children, matches); i >= 0 {
		return children[i], nil
	}
	return cgroup.Process{}, errors.Join(fmt.Errorf("process %d is not a living child of the client", innerPID), err)
}

// ancestors lists the processes above p, nearest first.
func ancestors(p cgroup.Process) []cgroup.Process {
	const deepest = 256
	var line []cgroup.Process
	for len(line) < deepest {
		parent, err := p.Parent()
		if err != nil || parent.PID <= 1 {
			break
		}
		line, p = append(line, parent), parent
	}
	return line
}

func isGit(p cgroup.Process) bool {
	described, err := p.Describe()
	return err == nil && described.Name == "git"
}

// enclosing returns the job within which a wrapper must run its command at once.
// A git job has no slot, so a heavy check inside one still queues.
func (s *server) enclosing(wrapper cgroup.Process, line []cgroup.Process, kind protocol.Kind) *liveJob {
	for j := range s.trees {
		if (j.Job.Kind == protocol.Admitted || kind == protocol.Owned) &&
			(j.Run.Main == wrapper || slices.Contains(line, j.Run.Main) || j.tree.Contains(wrapper)) {
			return j
		}
	}
	return nil
}

// duplicateNotices tells an owner who takes a yielded command for finished that it is not.
func (s *server) duplicateNotices(j *liveJob) []string {
	for other := range s.trees {
		if other.Run.Command == j.Run.Command && other.Job.Owner == j.Job.Owner && other.principal() == j.principal() &&
			other.Life.Active() && !other.Life.MainEnded && other.Run.Group != j.Run.Group {
			return []string{fmt.Sprintf("you already have this command running as job %[1]s, for %[2]s: `tollrun job wait %[1]s` gives its result, `tollrun job cancel %[1]s` ends it",
				other.Job.ID, display.Duration(time.Since(other.Job.Started)))}
		}
	}
	return nil
}
