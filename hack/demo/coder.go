//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// A coder is a coding agent with a script in place of a model. Its harness is a
// process of its own, which runs the hook and the shell as Claude Code does.
type coder struct {
	*standin.Harness
	stage *stage
}

func (s *stage) newCoder(name, dir string) (coder, error) {
	h, err := standin.Start(standin.Options{Dir: dir, Vars: s.env, Session: name, Patience: time.Minute})
	if err != nil {
		return coder{}, err
	}
	context.AfterFunc(s.ctx, h.Kill)
	s.coders = append(s.coders, coder{h, s})
	return coder{h, s}, nil
}

func (s *stage) endSessions() (err error) {
	for _, c := range s.coders {
		err = errors.Join(err, c.Close())
	}
	s.coders = nil
	return err
}

func (c coder) owns(job protocol.Job) bool { return job.Owner == c.Owner() }

func (c coder) send(in standin.Input) *standin.Call {
	text := c.Owner() + "> " + in.Command
	if in.Background {
		text += "    (in the background)"
	}
	c.stage.print(text)
	return c.Begin(in)
}

func (c coder) show(r standin.Result) {
	c.stage.quote(r.Output)
	if r.Code > 0 {
		c.stage.quote(fmt.Sprint("exit status ", r.Code))
	}
	if r.Model != "" {
		c.stage.quote("to the model: " + r.Model)
	}
}

func (c coder) call(command string) standin.Result {
	r := c.send(standin.Input{Command: command}).Wait()
	c.show(r)
	return r
}

func (c coder) succeed(command string) error {
	if r := c.call(command); r.Code != 0 {
		return fmt.Errorf("%s failed: %+v", command, r)
	}
	return nil
}

func (c coder) isDenied(command string) error {
	if r := c.call(command); !r.Denied {
		return fmt.Errorf("%s was not denied: %+v", command, r)
	}
	return nil
}

// isStopped checks the job's record, and that the hook told the model of that job.
func (c coder) isStopped(command string, want protocol.Outcome) error {
	r := c.call(command)
	job, err := c.stage.await("stopped with the outcome "+string(want), func(job protocol.Job) bool { return c.owns(job) && job.Outcome == want })
	if err == nil && !strings.Contains(r.Model, job.ID) {
		err = fmt.Errorf("the model did not hear of job %s: %+v", job.ID, r)
	}
	return err
}
