//go:build unix

package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// coderIn starts a coding agent in a new project of those files.
func (s *stage) coderIn(name string, files map[string]string) (coder, error) {
	dir, err := s.project(name, files)
	if err != nil {
		return coder{}, err
	}
	return s.newCoder(name, dir)
}

func queueUp(s *stage) error {
	files := map[string]string{"Makefile": "test check build all:\n\t@\"$$DEMO\" -grow 100 -busy -hold 3s\n"}
	commands := []string{"make test", "make build 2>&1 | tail -n 5", "NO_COLOR=1 make all", "make check"}
	var calls []*standin.Call
	for i, name := range []string{"api", "web", "cli", "docs"} {
		c, err := s.coderIn(name, files)
		if err != nil {
			return err
		}
		calls = append(calls, c.send(standin.Input{Command: commands[i]}))
		// The others come once the first has shown what it needs, so they wait on a machine of any size.
		if _, err := s.await("entered by "+c.Owner(), func(job protocol.Job) bool { return c.owns(job) && (i > 0 || job.Memory >= 90<<20) }); err != nil {
			return err
		}
	}
	if err := watchQueue(s); err != nil {
		return err
	}
	for i, call := range calls {
		r := call.Wait()
		s.print(s.coders[i].Owner() + " got:")
		s.coders[i].show(r)
		if r.Code != 0 || r.Command != commands[i] {
			return fmt.Errorf("%s did not pass unchanged: %+v", commands[i], r)
		}
	}
	return nil
}

// watchQueue shows the status at the start, and again when no one waits any more.
func watchQueue(s *stage) error {
	var waited, drained bool
	for ; ; time.Sleep(100 * time.Millisecond) {
		status, err := report[protocol.Status](s, "admission", "status")
		if err != nil {
			return err
		}
		at := slices.IndexFunc(status.Resources, func(r protocol.Resource) bool { return len(r.Holders)+len(r.Waiters) > 0 })
		if at < 0 {
			break
		}
		switch build := status.Resources[at]; {
		case len(build.Waiters) > 0 && !waited:
			waited, err = true, s.enter("admission", "status")
		case len(build.Waiters) == 0 && !drained:
			drained, err = true, s.enter("admission", "status")
		}
		if err != nil {
			return err
		}
	}
	if !waited {
		return errors.New("no job had to wait")
	}
	return nil
}

func hog(s *stage) error {
	// It stops at 600 MiB by itself, so the demo is safe even where tollrun fails.
	c, err := s.coderIn("data", map[string]string{"analyse": "#!/bin/sh\n\"$DEMO\" -grow 600 -hold 10s\n"})
	if err := errors.Join(err, s.configure("[admission]\npool = \"250MiB\"\n")); err != nil {
		return err
	}
	s.print("All jobs together may now take 250 MiB.")
	if err := s.awaitPool(250 << 20); err != nil {
		return err
	}
	if err := c.isStopped("./analyse 2>&1 | grep FAIL || echo no failures", protocol.OOM); err != nil {
		return err
	}
	if s.daemon.Containment == "process-group" {
		s.gaps = append(s.gaps, "the kernel's memory limits, so the daemon samples: "+s.daemon.ContainmentMissing)
	}
	return errors.Join(c.succeed("echo the harness lives"), s.configure(""))
}

func (s *stage) awaitPool(size int64) error {
	for range 100 {
		if daemon, err := report[protocol.Agent](s, "daemon", "status"); err != nil || daemon.Pool == size {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return errors.New("the daemon did not read its new config")
}

func hang(s *stage) error {
	c, err := s.coderIn("stuck", map[string]string{
		".tollrun.toml": "[admission.resources.build]\ndeadline = \"2s\"\n",
		"Makefile":      "test:\n\t@trap '' TERM; sleep 60 & sleep 60\n",
	})
	if err != nil {
		return err
	}
	return c.isStopped("make test", protocol.Deadline)
}

func orphan(s *stage) error {
	c, err := s.coderIn("site", map[string]string{"dev-server": "#!/bin/sh\n\"$DEMO\" -grow 40 -hold 60s\n"})
	if err != nil {
		return err
	}
	c.send(standin.Input{Command: "./dev-server", Background: true})
	server, err := s.await("the server", func(job protocol.Job) bool { return c.owns(job) && job.Memory >= 40<<20 })
	if err != nil {
		return err
	}
	if err := s.enter("sessions"); err != nil {
		return err
	}
	c.Kill()
	s.print("Its harness is killed. The server would be ended after sessions.orphan_grace, or now:")
	if _, err := s.await("an orphan", func(job protocol.Job) bool { return job.ID == server.ID && job.Orphan }); err != nil {
		return err
	}
	if err := s.enter("clean"); err != nil {
		return err
	}
	if testutil.Running(server.PID) {
		return errors.New("the server still runs")
	}
	return nil
}
