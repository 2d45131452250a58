//go:build unix

package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

func refusal(code protocol.Code, message string) protocol.Reply {
	return protocol.Reply{Error: &protocol.Error{Code: code, Message: message}}
}

func (s *server) accept(listener *net.UnixListener) {
	for {
		socket, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.warn("accept a connection", err)
			time.Sleep(time.Second) // out of descriptors: let some close
			continue
		}
		go func() {
			conn := protocol.NewConn(socket)
			p, err := s.identifySocket(socket)
			if err != nil {
				turnAway(conn, refusal(protocol.CodeForbidden, "the daemon cannot identify this client: "+err.Error()))
				return
			}
			s.serve(conn, p)
		}()
	}
}

func turnAway(conn *protocol.Conn, reply protocol.Reply) {
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_ = conn.WriteReply(reply)
	conn.Close()
}

// serve answers one connection's request.
func (s *server) serve(conn *protocol.Conn, p peer) {
	var line *metered
	s.mu.Lock()
	exiting := s.ctx.Err() != nil
	if !exiting {
		line = s.meter(conn.Transport, p)
	}
	s.mu.Unlock()
	if exiting {
		conn.Close()
		return
	} else if line == nil {
		turnAway(conn, refusal(protocol.CodeBusy, fmt.Sprintf("user %s already has %d connections to the daemon", p.userName(), maxConnections)))
		return
	}
	conn = protocol.NewConn(line)
	defer s.hangUp(line, p)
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
	op := request.Op // the rest can be large, and must not live as long as a wait
	if op == protocol.OpStatus || op == protocol.OpJobs || request.Evidence != nil && request.Evidence.Observe == "" {
		line.reports <- struct{}{}
		defer func() { <-line.reports }()
	}
	s.reloadIfEdited()
	if reply := s.answer(conn, p, request); reply != nil {
		_ = conn.SetDeadline(time.Now().Add(stallLimit))
		_ = conn.WriteReply(*reply)
	}
	if op == protocol.OpStop {
		s.exitIfStopping()
	}
}

// answer returns the last reply, or nil if there is none to send.
func (s *server) answer(conn *protocol.Conn, p peer, request protocol.Request) *protocol.Reply {
	switch op := request.Op; {
	case p.mailbox != "" && !allowedInMailbox(op):
		return new(refusal(protocol.CodeForbidden, fmt.Sprintf("%s is not available inside a sandbox; run this command outside it", op)))
	case op == protocol.OpAgent:
		return &protocol.Reply{Agent: s.describe()}
	case op == protocol.OpStop:
		return new(s.stop(p, request.Force))
	case request.Version > protocol.Version:
	case op == protocol.OpHook && request.Hook != nil:
		return new(s.hook(p, *request.Hook))
	case op == protocol.OpStatus:
		return new(s.status(p, request.Resource))
	case op == protocol.OpJobs:
		return new(s.list(p, request.All, request.Limit))
	case op == protocol.OpShow, op == protocol.OpWait, op == protocol.OpCancel, op == protocol.OpReap:
		return s.control(conn, p, op, request.ID)
	case op == protocol.OpEvidence && request.Evidence != nil:
		if err := s.watcher.Evidence(p.watched(), *request.Evidence, conn); err != nil {
			return new(refusal(protocol.CodeFault, err.Error()))
		}
		return nil
	case op == protocol.OpSubmit && request.Submit != nil:
		return s.submit(conn, p, *request.Submit)
	case op == protocol.OpAttach:
		return s.reattach(conn, p, request.ID)
	}
	return new(refusal(protocol.CodeUnsupported, fmt.Sprintf(
		"the running daemon (%s) does not know this request; after an upgrade, restart it: `tollrun daemon stop`, or `systemctl restart tollrund` for a system daemon",
		version.Release)))
}

// allowedInMailbox lets a sandboxed client enter itself, report on itself and read its user's status.
func allowedInMailbox(op protocol.Op) bool {
	switch op {
	case protocol.OpSubmit, protocol.OpAttach, protocol.OpAgent, protocol.OpStatus, protocol.OpJobs, protocol.OpShow, protocol.OpWait:
		return true
	}
	return false
}
