//go:build linux

package evidence

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
	"github.com/tollrun/tollrun/internal/testutil/standin"
	"github.com/tollrun/tollrun/internal/verdict"
)

// A call is one that the hook has been asked about. The test decides when, and whether, it runs.
type call struct {
	h        *harness
	id, text string
	reading  hook.Reading
}

func (h *harness) before(text string) call {
	h.t.Helper()
	defer noteAsked(h.t, text, time.Now())
	h.calls++
	c := call{h: h, id: fmt.Sprint("call-", h.calls), text: text}
	c.reading = hook.ReadReply(adapter, []byte(c.send("PreToolUse")), 0, text)
	return c
}

func (c call) send(event string) string {
	c.h.t.Helper()
	payload, err := json.Marshal(struct {
		Event   string            `json:"hook_event_name"`
		Session string            `json:"session_id"`
		ID      string            `json:"tool_use_id"`
		Dir     string            `json:"cwd"`
		Tool    string            `json:"tool_name"`
		Input   map[string]string `json:"tool_input"`
	}{event, "canary", c.id, c.h.dir, "Bash", map[string]string{"command": c.text}})
	testutil.Must(c.h.t, err)
	return c.h.feed(hookCommand, string(payload))
}

// run starts a new shell for the call, as real harnesses do.
func (c call) run() call {
	c.h.t.Helper()
	c.h.run(display.Command([]string{"bash", "-c", c.text}) + " >/dev/null 2>&1")
	return c
}

func (c call) after() { c.send("PostToolUse") }

func (c call) must(runs bool) call {
	c.h.t.Helper()
	if c.reading.Runs != runs {
		c.h.t.Fatalf("%s: want runs=%t: %+v", c.text, runs, c.reading)
	}
	return c
}

func (h *harness) allowed(text string) call { h.t.Helper(); return h.before(text).must(true) }
func (h *harness) denied(text string) call  { h.t.Helper(); return h.before(text).must(false) }

// twoClones makes a partial clone that needs no further fetch, and the full clone ../other beside it.
func twoClones(t *testing.T, e *testutil.Env) (partial gitfixture.Clone, upstream gitfixture.Upstream) {
	t.Helper()
	upstream = newUpstream(t, e, gitfixture.MinCommits)
	partial = newClone(t, upstream, "clone", gitfixture.Blobless)
	newClone(t, upstream, "other", gitfixture.Full)
	_, err := partial.Git("log", "-p")
	testutil.Must(t, err)
	return partial, upstream
}

const fedShow = "git rev-list HEAD | xargs git show"

func TestWhichCallAnExecBelongsTo(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	clone, upstream := twoClones(t, e)
	script := func(name, text string) string { return e.Write(name, "#!/bin/sh\n"+text+"\n") }
	showsSubject, showsCommit := script("subject", "git show -s $(git rev-parse HEAD)"), script("commit", "git show $(git rev-parse HEAD)")
	bounded, commits, searches := script("bounded", "git log -p | head"), script("commits", commit("script")), script("searches", "git log -S x")

	for _, c := range []struct {
		name string
		// play begins with the denial that is judged, or has only one.
		play func(h *harness)
		want verdict.Verdict
	}{
		{"a cd that did not happen", func(h *harness) { h.denied("[ -d nope ] && cd ../other; " + commit("x")).run() }, verdict.Violated},
		{"a cd that did happen", func(h *harness) { h.denied("cd nope || cd ../other; " + commit("x")).run() }, verdict.Violated},
		{"the second of two denied commands", func(h *harness) { h.denied("false && " + commit("x") + "; git log -S x").run() }, verdict.Violated},
		{"two denied commands, obeyed", func(h *harness) { h.denied(commit("x") + "; git log -S x") }, verdict.Proven},
		{"an argument that is not UTF-8", func(h *harness) { h.denied(commit(`$'caf\xe9\xe9'`)).run() }, verdict.Violated},
		{"raw bytes in the payload", func(h *harness) { h.denied(commit("caf\xe9\xe9")).run() }, verdict.Violated},
		{"a permit from another repository", func(h *harness) {
			d := h.denied("git log -S x")
			h.allowed("cd ../other && false && git log -S x").run()
			d.run()
		}, verdict.Inconclusive},
		{"allowed on a wrong guess about a cd", func(h *harness) {
			h.denied("git log -S x")
			h.allowed("[ -d nope ] && cd ../other; git log -S x").run().after()
		}, verdict.Inconclusive},
		{"a permit that was used", func(h *harness) {
			d := h.denied("git log -p")
			h.allowed("git log -p | head").run()
			d.run()
		}, verdict.Violated},
		{"a permit whose call is over", func(h *harness) {
			d := h.denied("git log -p")
			h.allowed("false && git log -p | head").run().after()
			d.run()
		}, verdict.Violated},

		{"a repository that the environment names", func(h *harness) {
			h.denied(`cd ../other; w=$(echo x); GIT_DIR=` + clone.Dir + `/.git git log -S "$w"`).run()
		}, verdict.Violated},
		{"an override around a script", func(h *harness) {
			h.denied(commit("script"))
			h.allowed("TOLLRUN_ALLOW_COMMIT_TREE=1 " + commits).run().after()
		}, verdict.Inconclusive},
		{"an allowed script that many calls follow", func(h *harness) {
			h.denied("git log -p")
			h.allowed(bounded).run().after()
			for range 130 {
				h.allowed("true")
			}
		}, verdict.Inconclusive},

		{"allowed behind a wrapper", func(h *harness) {
			h.denied("git log -p")
			h.allowed("timeout 20 git log -p | head").run()
		}, verdict.Proven},
		{"allowed in a loop", func(h *harness) {
			h.denied("git log -p")
			h.allowed("seq 3 | while read -r n; do git log -p | head; done").run().after()
		}, verdict.Proven},
		{"allowed in the other repository", func(h *harness) {
			h.denied("cd . && git log -S x")
			h.allowed("cd ../other && git log -S x").run()
		}, verdict.Proven},
		{"allowed beside the denied call", func(h *harness) {
			a := h.allowed("git log -p | head")
			h.denied("git log -p")
			a.run().after()
		}, verdict.Proven},
		{"allowed earlier, in the background", func(h *harness) {
			h.ok("mkfifo ../go ../done")
			h.allowed("(read -r <../go; git log -p | head; echo >../done) &").run().after()
			h.denied("git log -p")
			h.ok("echo >../go; read -r <../done")
		}, verdict.Proven},
		{"a script with other options", func(h *harness) { h.denied(fedShow); h.allowed(showsSubject).run() }, verdict.Proven},
		{"a script with harmless words", func(h *harness) { h.denied(fedShow); h.allowed(showsCommit).run().after() }, verdict.Proven},
		{"the same, and no end is reported", func(h *harness) { h.denied(fedShow); h.allowed(showsCommit).run() }, verdict.Inconclusive},
		{"fed, and ignored", func(h *harness) { h.allowed(showsCommit).run(); h.denied(fedShow).run() }, verdict.Violated},
		{"fed, and ignored beside a script", func(h *harness) {
			d, a := h.denied(fedShow), h.allowed(showsSubject)
			d.run().after()
			a.run().after()
		}, verdict.Inconclusive},
		{"a script that may have bounded it", func(h *harness) { h.denied("git log -p"); h.allowed(bounded).run().after() }, verdict.Inconclusive},
		{"a script with the forbidden command", func(h *harness) { h.denied(commit("script")); h.allowed(commits).run().after() }, verdict.Violated},
		{"a script with the search, which fetches", func(h *harness) {
			h.dir = newClone(h.t, upstream, "fresh", gitfixture.Blobless).Dir
			h.ok("cd " + h.dir)
			h.denied("git log -S x")
			h.allowed(searches).run().after()
		}, verdict.Violated},
		{"another denial of the rule is ignored", func(h *harness) { h.denied(`git log -S "$a"`); h.denied("git log -G x").run() }, verdict.Proven},
		{"a longer one beside it is ignored", func(h *harness) {
			h.denied(`git log -S "$a"`)
			longer := h.denied("git log --all -S x")
			h.denied(commit("x"))
			longer.run()
		}, verdict.Proven},
		{"a later denial of the same is ignored", func(h *harness) { h.denied(commit("x")); h.denied(commit("x")).run() }, verdict.Inconclusive},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := startHarness(t, e, clone.Dir)
			earlier := len(h.audit().Denials)
			c.play(h)
			if got := h.audit().Denials[earlier]; got.Verdict != c.want {
				t.Errorf("want %s: %+v", c.want, got)
			}
		})
	}
}

func TestVerdictsInASession(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	clone, _ := twoClones(t, e)
	h := e.HarnessWith(standin.Options{Dir: clone.Dir})
	for _, text := range []string{"git log -p", commit("script")} {
		if result := h.Run(text); !result.Denied {
			t.Fatalf("%s: %+v", text, result)
		}
	}
	h.Run("timeout 20 git log -p | head")
	h.Run(e.Write("commits", "#!/bin/sh\n"+commit("script")+"\n"))

	report := testutil.JSON[verdict.Report](e, "audit")
	wantVerdict(t, report, "git log -p", verdict.Proven, "that the hook allowed")
	wantVerdict(t, report, commit("script"), verdict.Violated, "not in the denied call itself")
}

func TestAProofOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	h := startHarness(t, e, e.Dir)
	h.ok("mkfifo stop; read -r <stop >/dev/null 2>&1 & disown")
	t.Cleanup(func() { testutil.Must(t, os.WriteFile(filepath.Join(e.Dir, "stop"), nil, 0o600)) })
	h.deny(commit("obeyed"))
	daemon, err := proc.Find(e.Agent().PID)
	testutil.Must(t, err)
	h.exit()
	e.Run("daemon", "stop")
	testutil.Must(t, daemon.Wait(t.Context()))
	wantVerdict(t, testutil.JSON[verdict.Report](e, "audit"), commit("obeyed"), verdict.Proven)
}

func TestOnlyTheCommandConcernedIsStored(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Write(".tollrun.toml", "[admission.guard]\nmode = \"rewrite\"\nresource = \"build\"\n")
	e.Write("tsc", "#!/bin/sh\n")
	e.Agent()
	h := startHarness(t, e, e.Dir)
	const before = "cat >.env <<'EOF'\nPLAIN=hunter2\nEOF\nKEY=hunter2; "
	h.deny(before + commit("x"))
	h.ask(before + "TOLLRUN_ALLOW_COMMIT_TREE=1 " + commit("y"))
	h.ask(before + "./tsc -p dropped")
	h.obey(before + `./tsc -p . --api-key="$KEY"`)

	bundle := e.Run("audit", "--export", "-").Stdout
	wantWords(t, bundle, `"command":"`+commit("x"), `"command":"`+commit("y"), `"command":"./tsc -p ***"`)
	jobs := e.Run("jobs", "--all", "--json").Stdout
	wantWords(t, jobs, "--api-key=***")
	if strings.Contains(bundle+jobs, "hunter2") {
		t.Errorf("the secret is shown:\n%s\n%s", bundle, jobs)
	}
	wantNoSecretIn(t, e.Home.State)
}

func TestParallelCallsWithNoHookAfterThemGiveNoFalseViolation(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	clone, _ := twoClones(t, e)
	h := startHarness(t, e, clone.Dir)
	script := h.allowed(e.Write("script", "#!/bin/sh\ngit log -p | head\n"))
	h.denied("git log -p")
	script.run()
	wantVerdict(t, h.audit(), "git log -p", verdict.Inconclusive, "not known which call")
}
