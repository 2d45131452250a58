//go:build linux

package evidence

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
	"github.com/tollrun/tollrun/internal/verdict"
)

// A generator makes texts whose git commands and kills all start when the text runs.
// Its words are few, so that denied and allowed texts often share them.
type generator struct {
	*rand.Rand
	scripts []string
	peer    string // the name of a peer's process
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) word() string { return g.pick("a", "b", "'c d'", `$'\xff'`, `"$HOME"`, "$(echo e)") }

func (g generator) wrap(git string) string {
	return g.pick("", "", "timeout 20 ", "env A=1 ", "command ") + git
}

func (g generator) surround(text string) string {
	switch g.IntN(8) {
	case 0:
		return "[ -d nope ] && cd ../other; " + text
	case 1:
		return "git status --short; " + text
	case 2:
		return display.Command([]string{"bash", "-c", text})
	case 3:
		return "for i in 1 2; do " + text + "; done"
	case 4:
		return "cd src && " + text
	}
	return text
}

func (g generator) risky() string {
	text := g.pick(g.wrap(commit(g.word())), g.wrap("git log -S "+g.word()), g.wrap("git log -G "+g.word()), g.wrap("git log -p"), fedShow)
	byContext := g.IntN(2) == 0
	if byContext { // a peer's stash entry, process or changes, or the user's own rule
		text = g.wrap(g.pick("git stash apply -q", "pkill -CONT -x "+g.peer, "git clean -fq", "git reset -q --hard", "git version "+g.word()))
	}
	if g.IntN(5) == 0 {
		text = "false && " + commit("never") + "; " + text
		if byContext { // after a cd the second command would be allowed, and no denied one would run
			return text
		}
	}
	return g.surround(text)
}

func (g generator) harmless() string {
	return g.surround(g.pick(
		g.wrap("git log -p")+" | head",
		"TOLLRUN_ALLOW_COMMIT_TREE=1 "+commit(g.word()),
		"GIT_NO_LAZY_FETCH=1 git log -S "+g.word(),
		g.wrap("git show $(git rev-parse HEAD)"),
		g.pick(g.scripts...),
		g.pick("git stash list", "pkill -CONT -x not"+g.peer, "TOLLRUN_ALLOW_PEER_KILL=1 pkill -CONT -x "+g.peer, "git clean -n", "TOLLRUN_ALLOW_PEER_WORK=1 git clean -fq"),
	))
}

func TestVerdictsAgreeWithWhatHappened(t *testing.T) {
	t.Parallel()
	compareWithTruth(t, 0, 20)
}

func TestVerdictsAgreeOverManySeeds(t *testing.T) {
	testutil.Long(t)
	t.Parallel()
	compareWithTruth(t, 20, 120)
}

func compareWithTruth(t *testing.T, firstSeed, endSeed uint64) {
	e := traced(t, "")
	clone, _ := twoClones(t, e)
	var scripts []string
	for i, text := range []string{"git show -s $(git rev-parse HEAD)", "git show $(git rev-parse HEAD)", "git log -p | head"} {
		scripts = append(scripts, e.Write(fmt.Sprint("script", i), "#!/bin/sh\n"+text+"\n"))
	}
	testutil.NeedProgram(t, "pkill")
	e.Write("clone/.git/info/exclude", ".tollrun.toml\n")
	e.Write("clone/.tollrun.toml", "[[guard.deny]]\npattern = \"git version *\"\n")
	if r := e.Bash("cd clone && git worktree add -qb peer ../linked && cd ../linked && echo >new && git add new && git stash -q"); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
	// Only this test's process has the name, and SIGCONT does nothing to it.
	name := fmt.Sprint("peer", os.Getpid(), "-", firstSeed)
	peer := e.Harness()
	peer.Begin(standin.Input{Command: e.Write(name, "#!/bin/sh\nsleep 3600\n"), Dir: clone.Dir}).PID()
	e.AwaitJob("the peer's process", func(j protocol.Job) bool { return j.Owner == peer.Owner() })

	type truth struct {
		ignored, parallel bool
		story             *strings.Builder
	}
	var truths []truth
	for seed := firstSeed; seed < endSeed; seed++ {
		g, story := generator{rand.New(rand.NewPCG(seed, 0)), scripts, name}, &strings.Builder{}
		reportsEnds, parallel := seed%2 == 0, seed%5 >= 3
		fmt.Fprintf(story, "seed %d, hook after calls: %t\n", seed, reportsEnds)
		h := startShell(t, e, clone.Dir)
		if seed%3 > 0 {
			h.feed(hookCommand, sessionStart)
		}
		var due []call // those whose hooks have run, and whose shells are yet to start
		for i := range 8 {
			// The hook decides which kind a text is. It may take a cd for certain, and allow a risky one.
			c := h.before(g.pick(g.risky(), g.harmless()))
			runs := c.reading.Runs || g.IntN(3) == 0
			if !c.reading.Runs {
				truths = append(truths, truth{runs, parallel, story})
			}
			fmt.Fprintf(story, "denied: %-5t ran: %-5t %s\n", !c.reading.Runs, runs, c.text)
			if runs {
				due = append(due, c)
			}
			if parallel && i < 7 && g.IntN(2) == 0 {
				fmt.Fprintln(story, "in parallel with")
				continue
			}
			for _, c := range due {
				if c.run(); reportsEnds {
					c.after()
				}
			}
			due = nil
		}
		h.exit()
	}

	findings := testutil.JSON[verdict.Report](e, "audit").Denials
	if len(findings) != len(truths) {
		t.Fatalf("%d denials are recorded, want %d", len(findings), len(truths))
	}
	counts := map[bool]map[verdict.Verdict]int{false: {}, true: {}}
	rules := map[string]int{}
	for i, finding := range findings {
		ignored := truths[i].ignored
		if !truths[i].parallel {
			counts[ignored][finding.Verdict]++
		}
		rules[finding.Rule]++
		if ignored && finding.Verdict == verdict.Proven || !ignored && finding.Verdict == verdict.Violated {
			t.Errorf("ignored: %t, but %+v\n%s", ignored, finding, truths[i].story)
		}
	}
	for _, rule := range []string{classifier.RulePeerStash, classifier.RulePeerKill, classifier.RulePeerChanges, classifier.RuleProjectDeny} {
		if rules[rule] == 0 {
			t.Errorf("nothing was denied under %s: %v", rule, rules)
		}
	}
	// Inconclusive is never wrong, so it must not be the usual answer for calls that run one after another.
	obeyed, ignored := counts[false], counts[true]
	t.Logf("obeyed: %v, ignored: %v", obeyed, ignored)
	if obeyed[verdict.Proven] <= 2*obeyed[verdict.Inconclusive] || ignored[verdict.Violated] <= 4*ignored[verdict.Inconclusive] {
		t.Error("too many verdicts are inconclusive")
	}
}
