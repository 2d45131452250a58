package classifier

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Seeded, unless the command line says otherwise.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true", "rapid.shrinktime": "3s"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// checkInvariants tests what holds for any text at all.
func checkInvariants(c testCase) error {
	text := c.req.Command
	d := Classify(c.policy, disk{}, c.req)
	waiting := c.req
	waiting.Rewrite = false
	if w := Classify(c.policy, disk{}, waiting); w.Command != text || !reflect.DeepEqual(w.Work, d.Work) ||
		(w.Action == Deny) != (d.Action == Deny) || w.Action == Pass && w.Work.Heavy == (w.Work.Reason != "") {
		return fmt.Errorf("got %s, but for the wait %+v", d.Action, w)
	}
	switch {
	case d.Action != Rewrite && d.Command != text:
		return fmt.Errorf("%s changed the text to %q", d.Action, d.Command)
	case d.Action != Pass && (d.Rule == "" || d.Message == ""), d.Action == Deny && d.Denied.Argv[0] != "git" && d.Rule != RuleProjectDeny:
		return fmt.Errorf("the decision is not explained: %+v", d)
	case d.Action != Rewrite || strings.Contains(text, testBin):
		return nil
	}
	if original, _ := Strip(d.Command, testBin); original != text {
		return fmt.Errorf("%q is stripped to %q", d.Command, original)
	}
	before, _ := Commands(text)
	if after, _ := Commands(d.Command); len(after) != len(before) {
		return fmt.Errorf("%q has %d commands, not %d", d.Command, len(after), len(before))
	}
	c.req.Command = d.Command
	if again := Classify(c.policy, disk{}, c.req); again.Action != Pass {
		return fmt.Errorf("%q is not left alone: %s to %q", d.Command, again.Action, again.Command)
	}
	return nil
}

func TestInvariantsHoldForTheCases(t *testing.T) {
	for _, c := range loadCases(t) {
		if err := checkInvariants(c); err != nil {
			t.Errorf("%s: %v", c.place, err)
		}
	}
}

func TestGeneratedScriptsGetWhatTheirCommandsDeserve(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			s, c := drawScript(t), defaults()
			c.req.Command = s.text
			if err := checkInvariants(c); err != nil {
				t.Fatalf("%q: %v", s.text, err)
			}
			want := Pass
			if s.denied {
				want = Deny
			} else if s.heavy {
				want = Rewrite
			}
			if d := classify(s.text); d.Action != want && (want != Rewrite || !s.awkward) {
				t.Fatalf("got %s, want %s (%s):\n%s", d.Action, want, d.Diagnostic, s.text)
			}
		}
	})
}

func TestInvariantsHoldForJumbledText(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 1)), defaults()
	for range 20_000 {
		c.req.Command = jumble(random)
		if err := checkInvariants(c); err != nil {
			t.Fatalf("%q: %v", c.req.Command, err)
		}
	}
}

func FuzzClassify(f *testing.F) {
	for _, c := range loadCases(f) {
		f.Add(c.req.Command)
	}
	for _, row := range loadShapes(f) {
		f.Add(row.command)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c := defaults()
		c.policy.Toolchains, c.policy.Heavy = Toolchains(), []string{"just ci*"}
		c.req.Command, c.req.Dir = text, "/blobless"
		if err := checkInvariants(c); err != nil {
			t.Fatal(err)
		}
		(&crowd{targets: []Target{{PID: 3, Relation: Peer}}}).classify(text)
		ClassifyGit(c.policy, disk{}, strings.Split(text, " "), "/treeless")
		HeavyProgram(c.policy, strings.Split(text, " "))
		IsLauncher(strings.Split(text, " "))
	})
}
