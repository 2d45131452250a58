//go:build unix

package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

// serve answers one connection's request.
func (s *Server) serve(conn *protocol.Conn, p peer) {
	line := s.meter(conn.Transport, p)
	if line == nil && s.ctx.Err() != nil {
		conn.Close()
		return
	} else if line == nil {
		turnAway(conn, refusal(protocol.CodeBusy, fmt.Sprintf("user %s already has %d connections to the daemon", userName(p.User), maxConnections)))
		return
	}
	conn = protocol.NewConn(line)
	var op protocol.Op
	defer func() {
		s.hangUp(line, p)
		if op != protocol.OpLine { // a status bar must not keep an idle daemon from exiting
			s.MaybeIdle(op != "")
		}
	}()
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	defer conn.Close()

	_ = conn.SetDeadline(time.Now().Add(stallLimit))
	request, err := conn.ReadRequest()
	if errors.Is(err, protocol.ErrMalformed) {
		_ = conn.WriteReply(refusal(protocol.CodeBadRequest, err.Error()))
	}
	if err != nil {
		return
	}
	op = request.Op // the rest can be large, and must not live as long as a wait
	if op == protocol.OpStatus || op == protocol.OpJobs || op == protocol.OpReport || request.Evidence != nil && request.Evidence.Observe == "" {
		line.reports <- struct{}{}
		defer func() { <-line.reports }()
	}
	p.override = request.Override
	if s.OnDemand {
		s.Settings.LoadIfEdited()
	}
	if reply := s.answer(conn, p, request); reply != nil {
		_ = send(conn, narrow(*reply, s.reader(p).ownsJob))
	}
	if op == protocol.OpStop {
		s.exitIfStopping()
	}
}

func send(conn *protocol.Conn, reply protocol.Reply) error {
	_ = conn.SetWriteDeadline(time.Now().Add(stallLimit)) // fails only when the write does
	return conn.WriteReply(settle(reply))
}

// answer returns the last reply, or nil if there is none to send.
func (s *Server) answer(conn *protocol.Conn, p peer, request protocol.Request) *protocol.Reply {
	switch op := request.Op; {
	case p.mailbox != "" && !allowedInMailbox(op):
		return new(refusal(protocol.CodeForbidden, fmt.Sprintf("%s is not available inside a sandbox; run this command outside it", op)))
	case op == protocol.OpAgent:
		return &protocol.Reply{Agent: s.describe()}
	case op == protocol.OpLine:
		return &protocol.Reply{Line: loop.Read(s.Loop, func(s *scheduler.Scheduler) string { return s.Line(p.Viewer, time.Now()) })}
	case op == protocol.OpStop:
		return s.stop(p, request.Force)
	case request.Version > protocol.Version:
	case op == protocol.OpAttach:
		return s.reattach(conn, p, request.ID)
	case op == protocol.OpPeers:
		return s.peers(p, request.PIDs)
	case request.Release != version.Release && s.wasInstalledOver(): // the clients of the rest can replace a daemon
	case (op == protocol.OpHook || op == protocol.OpBeginSession) && request.Hook != nil:
		s.hook(conn, p, *request.Hook, op == protocol.OpBeginSession)
		return nil
	case op == protocol.OpSubmit && request.Submit != nil:
		return s.submit(conn, p, *request.Submit)
	case op == protocol.OpStatus:
		return s.status(p, request.Resource)
	case op == protocol.OpJobs:
		return s.list(conn, p, request)
	case op == protocol.OpSessions:
		return s.sessions(p)
	case op == protocol.OpReport:
		return s.report(p, request.Since)
	case op == protocol.OpShow, op == protocol.OpWait, op == protocol.OpCancel, op == protocol.OpReap, op == protocol.OpKeep, op == protocol.OpFront,
		op == protocol.OpExtend:
		return s.control(conn, p, op, request.ID, request.For)
	case op == protocol.OpClean:
		return s.clean(conn, p, request)
	case op == protocol.OpPause, op == protocol.OpResume:
		return s.pause(p, request)
	case op == protocol.OpEvidence && request.Evidence != nil:
		if err := s.Evidence.Answer(p.traced(), *request.Evidence, s.reader(p).ownsRecord, conn); err != nil {
			return new(refusal(protocol.CodeFault, err.Error()))
		}
		return nil
	}
	return new(refusal(protocol.CodeUnsupported, fmt.Sprintf(
		"the running daemon (%s) does not know this request; after an upgrade, restart it: `tollrun daemon stop`, or `systemctl restart tollrund` for a system daemon",
		version.Release)))
}

// program is the daemon's file, as it was at the start.
var program, _ = statProgram()

func statProgram() (os.FileInfo, error) {
	path, _ := os.Executable() // then Stat fails
	return os.Stat(path)
}

// wasInstalledOver reports whether an on-demand daemon's file is now another, or gone. A client that it refuses replaces it.
func (s *Server) wasInstalledOver() bool {
	now, _ := statProgram() // a package manager may put each release in a directory of its own
	return s.OnDemand && program != nil && !os.SameFile(program, now)
}

// allowedInMailbox lets a sandboxed client enter itself, report on itself and read its user's status.
func allowedInMailbox(op protocol.Op) bool {
	switch op {
	case protocol.OpSubmit, protocol.OpAttach, protocol.OpAgent, protocol.OpStatus, protocol.OpJobs, protocol.OpShow, protocol.OpWait,
		protocol.OpSessions, protocol.OpReport, protocol.OpLine:
		return true
	}
	return false
}

// ask returns the scheduler's reply, or nil if ctx ends first.
func (s *Server) ask(ctx context.Context, event func(scheduler.Client) scheduler.Event) *protocol.Reply {
	reply, err := s.Loop.Ask(ctx, event)
	if err != nil {
		return nil
	}
	return &reply
}

// untilHangUp returns a context that ends when a client with nothing more to say goes away.
func (s *Server) untilHangUp(conn *protocol.Conn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(s.ctx)
	_ = conn.SetDeadline(time.Time{})
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // ends when the client or serve closes
		cancel()
	}()
	return ctx, cancel
}
