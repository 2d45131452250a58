//go:build unix

package server

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/clock"
	"github.com/tollrun/tollrun/internal/protocol"
)

// eachJob returns a reply in which every job was changed. Jobs may be shared with other replies, so it changes copies.
func eachJob(reply protocol.Reply, change func(*protocol.Job)) protocol.Reply {
	all := func(views []protocol.Job) []protocol.Job {
		views = slices.Clone(views)
		for i := range views {
			change(&views[i])
		}
		return views
	}
	if reply.Job != nil {
		reply.Job = new(*reply.Job)
		change(reply.Job)
	}
	if reply.Status != nil {
		for i := range reply.Status.Resources {
			r := &reply.Status.Resources[i]
			r.Holders, r.Waiters = all(r.Holders), all(r.Waiters)
		}
	}
	if r := reply.Report; r != nil {
		r.LongestWaits, r.LatestStops = all(r.LongestWaits), all(r.LatestStops)
	}
	reply.Jobs = all(reply.Jobs)
	return reply
}

// settle puts a reply's times on the wall clock as it is set now, since clients take durations from them.
func settle(reply protocol.Reply) protocol.Reply {
	for i := range reply.Sessions {
		clock.Settle(&reply.Sessions[i].Started, &reply.Sessions[i].Ended)
	}
	if reply.Agent != nil {
		clock.Settle(&reply.Agent.Started)
	}
	if reply.Status != nil && reply.Status.Pause != nil {
		clock.Settle(&reply.Status.Pause.Until)
	}
	return eachJob(reply, func(view *protocol.Job) {
		clock.Settle(&view.Created, &view.Started, &view.Deadline, &view.Ended, &view.LikelyStart)
		view.Transitions = slices.Clone(view.Transitions)
		for i := range view.Transitions {
			clock.Settle(&view.Transitions[i].Time)
		}
	})
}
