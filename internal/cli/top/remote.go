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

// Remote is the Agent that a client reaches.
type Remote struct{ Client client.Client }

// Snapshot asks for the queues, the other live jobs and the denials.
func (r Remote) Snapshot() (Snapshot, error) {
	status, err := r.Client.Ask(protocol.Request{Op: protocol.OpStatus}, client.Patience)
	if err != nil {
		return Snapshot{}, err
	}
	live, err := r.Client.Ask(protocol.Request{Op: protocol.OpJobs}, client.Patience)
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Time: time.Now(), Status: *status.Status, Unslotted: unslotted(*status.Status, live.Jobs), Denials: []Denial{}}
	findings, err := audit.Recent(r.Client, s.Time.Add(-denialAge), denialCount)
	if err != nil {
		s.DenialsMissing = err.Error()
	}
	for _, f := range slices.Backward(findings) {
		s.Denials = append(s.Denials, Denial{Time: f.From, Rule: f.Rule, Command: f.Command, Verdict: string(f.Verdict)})
	}
	return s, nil
}

// Cancel returns once the job is completed.
func (r Remote) Cancel(id string) error {
	_, err := r.Client.Ask(protocol.Request{Op: protocol.OpCancel, ID: id}, 0)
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
		inQueue := job.Resource != "" && (job.Foreign || job.State == protocol.Queued || job.State == protocol.Running)
		if !shown[job.ID] && !inQueue && job.State != protocol.Completed {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
