//go:build unix

package server

import (
	"github.com/tollrun/tollrun/agent/internal/gitwatch"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// GitJobs takes the git watcher's requests, as the socket takes a client's.
type GitJobs struct{ *Server }

// JobOf implements gitwatch.Jobs.
func (s GitJobs) JobOf(p proc.Process) (id string, countsFetches bool) {
	id, kind := s.Runner.Holder(p)
	return id, kind == protocol.Owned || kind == protocol.Adopted
}

// Fetched implements gitwatch.Jobs.
func (s GitJobs) Fetched(id string) { s.Loop.Post(scheduler.Fetched{ID: id}) }

// Adopt implements gitwatch.Jobs.
func (s GitJobs) Adopt(a gitwatch.Adoption) (id string, err error) {
	event := scheduler.Adopted{Rule: a.Rule, Ancestors: a.Main.Ancestors(), Within: s.Runner.Enclosing(a.Main, nil)}
	r := &event.Record
	r.Kind, r.User, r.Owner, r.Run.Main = protocol.Adopted, job.User{UID: a.UID, Container: a.Container}, display.Cut(a.Owner, job.MaxName), a.Main
	r.UserName, r.Git = userName(r.User), &job.Git{Dir: a.GitDir, Fetches: a.Fetches, MaxFetches: a.MaxFetches}
	r.Describe("", a.Dir, a.Argv)
	if r.Run.Limits, _, err = s.Settings.Current().Limits("", protocol.Limits{}, a.Project); err != nil {
		return "", err
	}
	reply, err := s.Loop.Ask(s.ctx, func(c scheduler.Client) scheduler.Event {
		event.Client = c
		return event
	})
	switch {
	case err != nil:
		return "", err
	case reply.Error != nil && !a.Main.Alive():
		return "", proc.ErrGone
	case reply.Error != nil:
		return "", reply.Error
	}
	return reply.Job.ID, nil
}
