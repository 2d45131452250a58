//go:build unix

package server

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// hook takes in one run of the hook, and stays with it while its call waits for a turn.
// With hookless, the caller is no hook but the harness itself.
func (s *Server) hook(conn *protocol.Conn, p peer, event protocol.HookEvent, hookless bool) {
	client := s.Loop.Connect()
	defer s.disconnect(client)
	ran := scheduler.HookRan{Client: client.ID, Hook: p.process, User: p.User, UserName: userName(p.User), Event: event, Hookless: hookless}

	var traced *tracing.Tree
	if hookless {
		ran.Harness = s.Runner.HarnessAt(p.process, p.User)
	} else if event.Moment != protocol.NoMoment && !s.Evidence.InCanary(p.traced()) {
		ran.Harness = s.Runner.FindHarness(p.process, event, p.User)
	}
	found := ran.Harness.Process != proc.Process{}
	if hookless && !found {
		ran.Notices = append(ran.Notices, "you have too many sessions, so this program gets none")
	}
	if found && event.Moment != protocol.SessionEnd {
		traced = s.Tracer.WatchHarness(ran.Harness.Process, p.traced(), display.Cut(event.Owner(), job.MaxName))
	}
	if notice := s.Evidence.Hook(p.traced(), traced, event); notice != "" {
		ran.Notices = append(ran.Notices, notice)
	}
	if event.Mailbox != "" {
		if err := s.serveMailbox(p.User, p.process, event.Mailbox); err != nil && event.Harness == nil {
			ran.Notices = append(ran.Notices, "sandboxed commands cannot queue: "+err.Error())
		}
	}
	// The hook at a harness's end often outlives it, and then has some other parent.
	if found && event.Moment == protocol.SessionEnd {
		ran.Event.Harness = nil
	}
	if found && ran.Event.Harness != nil && s.Settings.Current().Sessions.Enabled {
		s.Peers.Hook(p.process, ran.Harness.Process, ran.Event)
		ran.Within, ran.Ancestors = s.Runner.BeginSession(ran.Harness.Process)
		if err := s.describeCommand(&ran); err != nil {
			ran.Event.Command, ran.Notices = nil, append(ran.Notices, "this command does not queue: "+err.Error())
		}
	}
	if event.Moment == protocol.AfterCall || event.Moment == protocol.Stop {
		s.Runner.CatchUp(p.User, event.Call)
	}
	s.Loop.Post(ran)
	if found {
		s.Runner.AwaitHarness(ran.Harness.Process)
	}

	for gone := s.ctx.Done(); ; {
		select {
		case <-gone:
			return
		case reply := <-client.Replies:
			if reply.Event != protocol.EventWaiting && event.Moment != protocol.SessionStart {
				reply.Messages = append(reply.Messages, s.Peers.TakeNews(ran.Harness.Process)...)
			}
			if send(conn, reply) != nil {
				s.Loop.Post(scheduler.Undelivered{Client: client.ID})
				return
			}
			if reply.Event != protocol.EventWaiting {
				return
			}
			ctx, cancel := s.untilHangUp(conn)
			defer cancel()
			gone = ctx.Done()
		}
	}
}

// describeCommand checks and bounds a call's command, and looks up its past runs.
func (s *Server) describeCommand(ran *scheduler.HookRan) error {
	if ran.Event.Command == nil {
		return nil
	}
	c := *ran.Event.Command
	ran.Event.Command = &c
	current := s.Settings.Current()
	_, _, err := current.Limits(c.Resource, protocol.Limits{}, c.Limits)
	_, _, gitErr := current.Limits("", protocol.Limits{}, c.GitLimits)
	if err = errors.Join(err, gitErr); err == nil && c.Resource != "" {
		err = config.CheckResource(c.Resource)
	}
	if err != nil {
		return err
	}
	if !c.Masked {
		c.Label = redact.Text(c.Label)
	}
	ran.Job.DescribeMasked(c.Label, c.Dir, nil)
	ran.Job.Locate(c.ProjectRoot, protocol.Checkout{Repository: c.Repository, Worktree: c.Worktree, Branch: c.Branch})
	if !c.Heavy {
		c.Family = "" // two scripts that share an interpreter are not alike, nor is one test like its suite
	}
	if c.Resource != "" && c.Digest != "" {
		ran.Past, err = s.Store.Past(job.Work{
			UID: ran.User.UID, Repository: c.Repository, ProjectRoot: c.ProjectRoot, Dir: c.Dir, Form: c.Digest, Family: c.Family,
		})
		s.warn("read a command's past runs", err)
	}
	if c.Heavy || ran.Past.History.Runs > 0 {
		ran.Machine = s.Runner.Machine()
	}
	steps, _ := classifier.Commands(c.Text) // none if the text was cut in the middle of one
	for _, step := range steps {
		if len(step.Argv) > 0 {
			ran.Steps = append(ran.Steps, step.Argv)
		}
	}
	// The scheduler keeps only what it needs to know the call's processes by.
	const recognisableText = 256
	c = protocol.Command{
		Text: strings.TrimSpace(string([]rune(c.Text)[:min(utf8.RuneCountInString(c.Text), recognisableText)])), Variable: display.Cut(c.Variable, job.MaxName),
		Background: c.Background, Detaches: c.Detaches, Resource: c.Resource, Heavy: c.Heavy, Narrow: c.Narrow, Wait: c.Wait, Batched: c.Batched, Limits: c.Limits,
		GitDir: display.Cut(c.GitDir, job.MaxPath), GitLimits: c.GitLimits,
	}
	return nil
}

// disconnect says nothing to the scheduler while the daemon exits: its clients will find the next one.
func (s *Server) disconnect(client *loop.Client) {
	if s.ctx.Err() == nil {
		s.Loop.Disconnect(client)
	}
}
