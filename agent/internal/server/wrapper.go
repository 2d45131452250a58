//go:build unix

package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// submit enters a wrapper's held child, and stays with the wrapper until it returns.
func (s *Server) submit(conn *protocol.Conn, p peer, submission protocol.Submission) *protocol.Reply {
	event := scheduler.Submitted{Viewer: p.Viewer, Wait: submission.Wait, Ancestors: p.process.Ancestors()}
	var err error
	if event.Record, event.Notices, err = s.prepare(p, submission); err != nil {
		return new(refusal(protocol.CodeBadRequest, err.Error()))
	}
	event.Record.Run.Urgent = submission.IndexLocked && slices.ContainsFunc(event.Ancestors, isGit)
	event.Within, event.Machine = s.Runner.Enclosing(p.process, event.Ancestors), s.Runner.Machine()
	event.Notices = append(event.Notices, s.problems()...)
	s.Evidence.Submitted(p.traced(), submission.Call)

	client := s.Loop.Connect()
	event.Client = client.ID
	s.Loop.Post(event)
	s.serveWrapper(conn, client)
	return nil
}

// prepare checks a submission and makes its record.
func (s *Server) prepare(p peer, submission protocol.Submission) (r job.Record, notices []string, err error) {
	r.Kind, r.Resource = protocol.Owned, submission.Resource
	if r.Resource != "" {
		r.Kind, err = protocol.Admitted, config.CheckResource(r.Resource)
	}
	if err != nil {
		return r, nil, err
	}
	if len(submission.Command) == 0 || max(len(submission.GitDir), len(submission.Log)) > job.MaxPath {
		return r, nil, errors.New("a job needs a command, and paths of ordinary length")
	}
	if r.Run.Main, err = heldChild(p, submission.Child); err != nil {
		return r, nil, err
	}
	if r.Run.Limits, notices, err = s.Settings.Current().Limits(r.Resource, submission.Flags, submission.Project); err != nil {
		return r, nil, err
	}
	r.User, r.UserName, r.Owner, r.Log = p.User, userName(p.User), display.Cut(submission.Owner, job.MaxName), submission.Log
	if submission.Masked {
		r.DescribeMasked(submission.Label, submission.Dir, submission.Command)
	} else {
		r.Describe(submission.Label, submission.Dir, submission.Command)
	}
	r.Locate(submission.ProjectRoot, submission.Checkout)
	r.Run.Wrapper, r.Run.Mailbox, r.Run.Call = p.process, p.mailbox, display.Cut(submission.Call, job.MaxName)
	if submission.First && s.personsOnly(p, "tollrun run", "only a person goes first") != nil {
		submission.First = false
		notices = append(notices, "inside a coding agent's session, `tollrun run` waits its turn like any check")
	}
	r.Run.Pipes, r.Run.Group, r.Run.First = [2]uint64{submission.PipeIn, submission.PipeOut}, groupKey(p, submission), submission.First

	work := job.Work{
		UID: p.UID, Repository: submission.Checkout.Repository, ProjectRoot: submission.ProjectRoot, Dir: submission.Dir,
		Form: submission.Form, Family: submission.Family, Argv: submission.Digest,
	}
	r.Run.Key = work.Key()
	if r.Kind == protocol.Admitted {
		r.Run.Past, err = s.Store.Past(work)
		s.warn("read a command's past runs", err)
	} else if submission.GitDir != "" {
		r.Git = &job.Git{Dir: submission.GitDir}
	}
	return r, notices, nil
}

// groupKey names the slot that a job shares, if any. The number that the hook gives
// a pipeline is only unique within one tool call, or else one process group.
func groupKey(p peer, submission protocol.Submission) string {
	if submission.Group == "" {
		return ""
	}
	scope := cmp.Or(display.Cut(submission.Call, job.MaxName), strconv.Itoa(p.group))
	return fmt.Sprintf("%d %q %q %q", p.UID, p.Container, scope, display.Cut(submission.Group, job.MaxName))
}

// heldChild finds the peer's own child, by the pid that it has in the peer's namespace.
func heldChild(p peer, innerPID int) (proc.Process, error) {
	matches := func(child proc.Process) bool {
		parent, parentErr := child.Parent()
		if parentErr != nil || parent != p.process {
			return false
		}
		described, err := child.Describe()
		return err == nil && described.InnerPID == innerPID && (described.UID == p.UID || p.Admin)
	}
	if child, err := proc.Find(innerPID); err == nil && matches(child) {
		return child, nil
	}
	children, err := p.process.Children()
	if i := slices.IndexFunc(children, matches); i >= 0 {
		return children[i], nil
	}
	return proc.Process{}, errors.Join(fmt.Errorf("process %d is not a living child of the client", innerPID), err)
}

func isGit(p proc.Process) bool {
	status, err := p.Status()
	return err == nil && status.Name == "git"
}

// serveWrapper passes the scheduler's events on until the wrapper returns or dies. It reports false if the scheduler had no job for it.
func (s *Server) serveWrapper(conn *protocol.Conn, client *loop.Client) (hadJob bool) {
	var reply protocol.Reply
	select {
	case reply = <-client.Replies:
	case <-s.ctx.Done():
	}
	if reply.Event == "" && reply.Error == nil {
		s.disconnect(client)
		return false
	}

	_ = conn.SetDeadline(time.Time{})
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		defer s.disconnect(client)
		s.readExits(conn, client)
	}()
	defer func() { <-gone }()
	defer conn.Close()
	for {
		if err := s.Store.WriteError(); err != nil && reply.Event == protocol.EventAdmitted {
			reply.Notices = append(reply.Notices, fmt.Sprintf("job %s runs, but could not be recorded: %v", reply.Job.ID, err))
		}
		reply.Jobs = narrow(reply, ownsNone).Jobs // those that it waits for
		if conn.WriteReply(settle(reply)) != nil || reply.Error != nil || reply.Event == protocol.EventReturn || reply.Event == protocol.EventNested {
			return true
		}
		select {
		case reply = <-client.Replies:
		case <-gone:
			return true
		}
	}
}

func (s *Server) readExits(conn *protocol.Conn, client *loop.Client) {
	for {
		request, err := conn.ReadRequest()
		if err != nil {
			return
		}
		if request.Op == protocol.OpExit && request.Exit != nil {
			s.Loop.Post(scheduler.ExitReported{Client: client.ID, Exit: job.Exit(*request.Exit)})
		}
	}
}

// reattach gives a wrapper its job back after the daemon was restarted.
func (s *Server) reattach(conn *protocol.Conn, p peer, id string) *protocol.Reply {
	client := s.Loop.Connect()
	s.Loop.Post(scheduler.Reattached{Client: client.ID, ID: id, Wrapper: p.process, Notices: s.problems()})
	if s.serveWrapper(conn, client) || s.ctx.Err() != nil {
		return nil
	}
	if _, stored, reply := s.find(p, id); reply == nil && stored != nil {
		return new(scheduler.WrapperReply(protocol.EventReturn, stored))
	}
	return new(refusal(protocol.CodeNotFound, "the daemon has no record of job "+display.Cut(id, job.MaxName)))
}
