//go:build unix

package server

import (
	"errors"
	"time"

	"github.com/tollrun/tollrun/agent/internal/report"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// report sums up the peer's jobs and denials since a time.
func (s *Server) report(p peer, since time.Time) *protocol.Reply {
	s.Loop.Flush() // a job that has just completed is on its way to the store
	tally := report.New(since, time.Now())
	// A total is over everyone's runs of a command.
	name := redact.Public
	if s.reader(p).ownsHistory() {
		name = func(label string, _ []string) string { return label }
	}
	usageErr := s.Store.EachUsage(p.storeViewer(), since, func(u store.Usage) {
		u.Command = name(u.Command, nil)
		tally.Add(u)
	})
	for _, live := range s.liveJobs(p, "") {
		live.Label = name(live.Label, nil)
		tally.AddLive(live)
	}
	result := tally.Report(s.Settings.Current().JobMemory())

	var denialsErr, waitsErr, stopsErr error
	result.DenialsByRule, denialsErr = s.Store.DenialsByRule(p.storeViewer(), since)
	for _, count := range result.DenialsByRule {
		result.Denials += count
	}
	result.LongestWaits, waitsErr = s.jobsOf(tally.LongestWaits())
	result.LatestStops, stopsErr = s.jobsOf(tally.LatestStops())
	if err := errors.Join(usageErr, denialsErr, waitsErr, stopsErr); err != nil {
		return new(refusal(protocol.CodeFault, "cannot read the history: "+err.Error()))
	}
	return &protocol.Reply{Report: &result, Notices: s.problems()}
}

func (s *Server) jobsOf(usages []store.Usage) ([]protocol.Job, error) {
	jobs := []protocol.Job{}
	for _, u := range usages {
		record, err := s.Store.JobAt(u.Row)
		if err != nil {
			return nil, err
		}
		if record != nil {
			view := record.View()
			view.WaitedSeconds, view.WaitReason = u.Waited.Seconds(), u.WaitedFor
			jobs = append(jobs, view)
		}
	}
	return jobs, nil
}
