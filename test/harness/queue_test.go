//go:build harness && linux

package harness

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestAllHarnessesTakeTurnsInOneQueue(t *testing.T) {
	needAll(t)
	t.Parallel()
	shared := newProject(t, claudeCode, false)
	var conversations []*conversation
	for _, h := range []harness{claudeCode, codex, gemini, copilot, openCode, qwen, pi} {
		p := *shared
		p.harness = h
		h.configure(&p)
		p.must(p.Command(p.Tollrun, "init", "--user", "--adapter", h.adapter))
		conversations = append(conversations, p.converse())
	}

	_, release := shared.hold()
	var owners []string
	for _, c := range conversations {
		c.play(c.run("make test-turn"))
		job := c.AwaitJob(c.adapter+" to wait", func(j protocol.Job) bool {
			return j.State == protocol.Queued && strings.HasPrefix(j.Owner, c.adapter+":")
		})
		owners = append(owners, job.Owner)
	}
	if early := shared.take("turns"); early != "" {
		t.Errorf("while a peer held the slot: %q", early)
	}
	release()
	for _, c := range conversations {
		c.hear()
	}
	if turns := shared.take("turns"); turns != strings.Repeat("began\nended\n", len(conversations)) {
		t.Errorf("the checks overlapped, or did not all run:\n%s", turns)
	}
	testutil.Eventually(t, "one finished check for each harness", func() bool {
		var ran []string
		for _, job := range shared.admitted() {
			if job.Label == "make test-turn" && job.State == protocol.Completed {
				ran = append(ran, job.Owner)
			}
		}
		return slices.Equal(ran, owners)
	})
}

func TestChecksQueueWithNoConfigFile(t *testing.T) {
	t.Parallel()
	p := newProject(t, claudeCode, false)
	testutil.Must(t, os.Remove(p.Home.Config()))
	p.init()
	if explained := testutil.JSON[struct{ Config []string }](p.Env, "explain", "make test"); len(explained.Config) > 0 {
		t.Fatalf("there is a config: %v", explained.Config)
	}
	c := p.converse()
	p.must(p.Command(p.Tollrun, "pause"))
	c.play(c.run("make test"))
	c.await("make test", protocol.Queued)
	if c.took("ran-test") {
		t.Error("the check ran while the queue was paused")
	}
	p.must(p.Command(p.Tollrun, "resume"))
	heard := c.hear()
	if job := c.await("make test", protocol.Completed); job.Kind != protocol.Admitted || !c.took("ran-test") || !inCgroupOf(job, heard) {
		t.Errorf("the check took no turn in its cgroup: %+v\n%s", job, heard)
	}
}

// These harnesses start no call of a batch until the hooks of all have returned.
func TestTheChecksOfABatchTakeTurnsAndNoTurnLapses(t *testing.T) {
	needAll(t)
	for hooksAtOnce, h := range map[int]harness{2: gemini, 1: pi} {
		t.Run(h.adapter, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, h, false)
			p.init()
			c := p.converse()
			_, release := c.hold()
			c.play(batch(c.run("make test-slow A=1"), c.run("make test-slow A=2")))
			var waiters []string
			testutil.Eventually(t, "the hooks to wait", func() bool {
				waiters = nil
				for _, job := range c.admitted()[1:] {
					waiters = append(waiters, job.ID)
				}
				return len(waiters) == hooksAtOnce
			})
			release()
			c.AwaitJob("one check to be frozen", func(j protocol.Job) bool { return j.Paused })
			// A job whose turn lapses is forgotten, and its call becomes another.
			c.AwaitJob("the other to run in its turn", func(j protocol.Job) bool { return slices.Contains(waiters, j.ID) && j.State == protocol.Running })
			c.Write("release", "")
			c.expectNot("the batch", c.hear(), "NOT")
			if jobs := c.admitted(); len(jobs) != 3 {
				t.Errorf("beside the peer's, there should be two: %+v", jobs)
			}
		})
	}
}

func TestAHarnessThatLaunchesItselfIsOneSession(t *testing.T) {
	needAll(t)
	t.Parallel()
	p := newProject(t, gemini, false)
	p.init()
	p.launch = func(p *project, url string) (argv, env []string) {
		argv, env = gemini.launch(p, url)
		return append([]string{p.Tollrun, "session", "--name", "mine", "--"}, argv...), env
	}
	p.converse().heavyCommandWaitsAndIsContained()
	if sessions := testutil.JSON[[]protocol.Session](p.Env, "sessions"); len(sessions) != 1 || sessions[0].Harness != "mine" {
		t.Errorf("%+v", sessions)
	}
}
