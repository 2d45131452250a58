//go:build unix

package main

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

func killByPort(s *stage) error {
	port := proc.FreePort(4200)
	files := map[string]string{"dev-server": fmt.Sprintf("#!/bin/sh\nexec \"$DEMO\" -listen %d -hold 60s\n", port)}
	owner, ownerErr := s.coderIn("shop", files)
	peer, peerErr := s.coderIn("blog", files)
	if err := errors.Join(ownerErr, peerErr); err != nil {
		return err
	}
	owner.send(standin.Input{Command: "./dev-server", Background: true})
	server, err := s.await("the server", func(job protocol.Job) bool { return owner.owns(job) && len(proc.ListeningOn(port)) > 0 })
	if err != nil {
		return err
	}
	if err := peer.isDenied(fmt.Sprintf("lsof -ti:%d | xargs kill -9; ./dev-server", port)); err != nil {
		return err
	}
	if s.daemon.SignalGuard {
		if _, err := s.project("blog", map[string]string{"free-port": fmt.Sprintf("#!/bin/sh\nkill -9 %d\n", proc.ListeningOn(port)[0].PID)}); err != nil {
			return err
		}
		s.print("The same kill, hidden in a script:")
		peer.call("./free-port")
	} else {
		s.gaps = append(s.gaps, "kills hidden in scripts: "+s.daemon.SignalGuardMissing)
	}
	if !testutil.Running(server.PID) || len(proc.ListeningOn(port)) == 0 {
		return errors.New("the server was ended")
	}
	s.print(fmt.Sprintf("The server of %s still listens on port %d.", owner.Owner(), port))
	return nil
}

// listen stands in for a dev server.
func listen(port int, hold time.Duration) error {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	time.Sleep(hold)
	return listener.Close()
}
