//go:build harness && linux

package harness

import (
	"slices"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestEscapeInGeminiEndsAWait(t *testing.T) {
	needAll(t)
	t.Parallel()
	p := newProject(t, gemini, false)
	p.interactive = true
	p.launch = func(p *project, url string) (argv, env []string) {
		argv, env = gemini.launch(p, url)
		argv[slices.Index(argv, "-p")] = "-i"
		return argv, env
	}
	p.must(p.Command(p.Tollrun, "init", "--user", "--adapter", p.adapter))
	c := p.converse()
	_, release := c.hold()
	c.play(c.run("make test"))
	c.await("make test", protocol.Queued)
	defer release()
	c.press("\x1b")
	testutil.Eventually(t, "the check to leave the queue", func() bool { return len(c.admitted()) == 1 })
	c.press("again", "\r")
	c.expect("the next prompt", c.hear(), "again")

	// The Esc that is now in the transcript does not end a later wait.
	c.play(c.run("make test-allowed"))
	c.await("make test-allowed", protocol.Queued)
	time.Sleep(waitWorthAWord)
	c.await("make test-allowed", protocol.Queued)
	if c.took("ran-test") || c.took("ran-test-allowed") {
		t.Error("a check ran while a peer held the slot")
	}
}
