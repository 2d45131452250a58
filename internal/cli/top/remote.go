package top

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/cli/audit"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	denialAge   = time.Hour
	denialCount = 10
)

// Remote is the Daemon that a client reaches.
type Remote struct{ Client client.Client }

// Snapshot asks for the sessions, the queues, the other live jobs and the denials.
func (r Remote) Snapshot() (Snapshot, error) {
	now, err := r.Client.Look()
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Time: time.Now(), Status: now.Status, Sessions: now.Sessions, Unslotted: unslotted(now.Status, now.Jobs), Denials: []Denial{}}
	findings, err := audit.Recent(r.Client, s.Time.Add(-denialAge), denialCount)
	if err != nil {
		s.DenialsMissing = err.Error()
	}
	for _, f := range slices.Backward(findings) {
		s.Denials = append(s.Denials, Denial{Time: f.From, Rule: f.Rule, Command: f.Command, Verdict: string(f.Verdict)})
	}
	return s, nil
}

// Do has no time limit, since a cancelled job may take its grace.
func (r Remote) Do(request protocol.Request) error {
	_, err := r.Client.Ask(request, 0)
	return err
}

// unslotted picks the jobs that status does not show. One that entered the
// queue between the two answers waits for the next frame.
func unslotted(status protocol.Status, live []protocol.Job) []protocol.Job {
	shown := map[string]bool{}
	for _, r := range status.Resources {
		for _, job := range slices.Concat(r.Holders, r.Waiters) {
			shown[job.ID] = true
		}
	}
	jobs := []protocol.Job{}
	for _, job := range live {
		if !shown[job.ID] && job.State != protocol.Queued && job.State != protocol.Completed {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
