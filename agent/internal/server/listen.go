//go:build unix

package server

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

const systemGroup = "tollrun"

// Listen opens the socket, in place of any that is there.
func (s *Server) Listen() error {
	if err := os.MkdirAll(filepath.Dir(s.Home.Socket), 0o755); err != nil {
		return err
	}
	if err := os.Remove(s.Home.Socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	name, release, err := home.SocketName(s.Home.Socket)
	if err != nil {
		return err
	}
	defer release()
	// Nobody else may connect before grantSocket has run.
	umask := syscall.Umask(0o077)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
	syscall.Umask(umask)
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	socket, err := os.Stat(s.Home.Socket)
	if err = errors.Join(err, s.grantSocket()); err != nil {
		listener.Close()
		return err
	}
	s.mu.Lock()
	if s.listener != nil {
		s.listener.Close()
	}
	s.listener, s.socket = listener, socket
	s.mu.Unlock()
	go s.accept(listener)
	return nil
}

// Reachable reports whether the socket's path still leads here.
func (s *Server) Reachable() bool {
	now, err := os.Stat(s.Home.Socket)
	s.mu.Lock()
	defer s.mu.Unlock()
	return err == nil && s.listener != nil && os.SameFile(s.socket, now)
}

// Unlisten lets no more clients in.
func (s *Server) Unlisten() {
	if s.Reachable() {
		os.Remove(s.Home.Socket)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		s.listener.Close()
		s.listener = nil
	}
}

func (s *Server) grantSocket() error {
	switch {
	case s.Sidecar: // whoever mounts the directory is let in
		return os.Chmod(s.Home.Socket, 0o666)
	case s.Shared:
		group, err := user.LookupGroup(systemGroup)
		if err != nil {
			s.Log.Warn("only root can use this daemon; run `groupadd --system tollrun` and restart it", "error", err)
			return nil
		}
		gid, err := strconv.Atoi(group.Gid)
		return errors.Join(err, os.Chown(s.Home.Socket, -1, gid), os.Chmod(s.Home.Socket, 0o660))
	}
	return nil
}

func (s *Server) accept(listener *net.UnixListener) {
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
