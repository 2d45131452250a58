//go:build unix

package agent

import (
	"errors"
	"os"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/peers"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

func guardsSignals() bool { return os.Getenv("TOLLRUN_NO_SIGNAL_GUARD") != "1" }

// openPeers wires what keeps one session from harming another.
func (d *daemon) openPeers() {
	everyone := job.Viewer{Admin: true}
	d.peers = peers.New(d.ctx, peers.Options{
		Tracer: d.tracer, Note: d.evidence.Note, IsShared: d.runner.IsShared, IsPersonal: d.runner.IsPersonal,
		Sessions: func() []protocol.Session {
			return loop.Read(d.loop, func(s *scheduler.Scheduler) []protocol.Session { return s.Sessions(everyone) })
		},
		JobOf: func(p proc.Process) (holder protocol.Job) {
			if id, _ := d.runner.Holder(p); id != "" {
				for _, view := range loop.Read(d.loop, func(s *scheduler.Scheduler) []protocol.Job { return s.Jobs(everyone, id) }) {
					holder = view
				}
			}
			return holder
		},
	})
	if !guardsSignals() {
		d.noSignalGuard = errors.New("TOLLRUN_NO_SIGNAL_GUARD=1 turns the guard off")
	} else {
		d.noSignalGuard = d.tracer.GuardSignals(d.peers.Crossed)
	}
}
