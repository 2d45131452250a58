package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/classifier"
)

var start = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// obeyed has every piece of a proof, at second 60.
func obeyed() Records {
	return Records{
		Since: at(-3600), Now: at(60),
		Periods: []Period{{EBPF, at(-100), at(20), 0}, {EBPF, at(20), at(60), 0}},
		Denials: []Denial{{
			ID: "d", Time: at(0), Rule: classifier.RuleHistorySearch, Command: "git log -S x", Argv: strings.Fields("git log -S x"), Exact: true,
			Dir: "/repo", GitDir: "/repo/.git", Classifier: "v1", Judge: "v1", Tree: "t",
			Attempt: &Sighting{at(0), EBPF, 10}, Control: &Sighting{at(1), EBPF, 11},
		}},
	}
}

func ran(second int, command string) Exec {
	return Exec{Sighting: Sighting{at(second), EBPF, 12}, Argv: strings.Fields(command), Dir: "/repo", GitDir: "/repo/.git"}
}

func expect(t *testing.T, verdict Verdict, reasons []string, want Verdict, reason string) {
	t.Helper()
	if verdict != want || !strings.Contains(strings.Join(reasons, "\n"), reason) || (verdict == Proven) != (len(reasons) == 0) {
		t.Errorf("got %s %q, want %s %q", verdict, reasons, want, reason)
	}
}

func TestEveryPieceIsNeeded(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Records, *Denial)
		want   Verdict
		reason string
	}{
		"whole":                    {func(*Records, *Denial) {}, Proven, ""},
		"other classifier":         {func(_ *Records, d *Denial) { d.Judge = "v2" }, Inconclusive, "classifier identity"},
		"no classifier":            {func(_ *Records, d *Denial) { d.Classifier, d.Judge = "", "" }, Inconclusive, "classifier identity"},
		"no argv":                  {func(_ *Records, d *Denial) { d.Argv = nil }, Inconclusive, "which git command"},
		"no attempt":               {func(_ *Records, d *Denial) { d.Attempt = nil }, Inconclusive, "attempt was not observed"},
		"no tree":                  {func(_ *Records, d *Denial) { d.Tree = "" }, Inconclusive, "attempt was not observed"},
		"no control":               {func(_ *Records, d *Denial) { d.Control = nil }, Inconclusive, "control"},
		"earlier control":          {func(_ *Records, d *Denial) { d.Control.Time = at(-1) }, Inconclusive, "control"},
		"proc connector":           {func(_ *Records, d *Denial) { d.Attempt.Observer = Connector }, Inconclusive, "proc-connector"},
		"doubt":                    {func(_ *Records, d *Denial) { d.Doubts = []string{"late"} }, Inconclusive, "late"},
		"lost events":              {func(r *Records, _ *Denial) { r.Periods[1].Lost = 7 }, Inconclusive, "lost 7 events"},
		"earlier loss":             {func(r *Records, _ *Denial) { r.Periods = append(r.Periods, Period{EBPF, at(-200), at(-100), 7}) }, Proven, ""},
		"gap":                      {func(r *Records, _ *Denial) { r.Periods[1].From = at(21) }, Inconclusive, "gap, from 20s"},
		"weaker observer":          {func(r *Records, _ *Denial) { r.Periods[1].Observer = Connector }, Inconclusive, "gap"},
		"daemon stopped":           {func(r *Records, _ *Denial) { r.Now = at(61) }, Inconclusive, "gap"},
		"tree gone by then":        {func(r *Records, d *Denial) { r.Now, d.TreeGone = at(90), at(60) }, Proven, ""},
		"window over":              {func(r *Records, _ *Denial) { r.Now, r.Periods[1].To = at(9000), at(600) }, Proven, ""},
		"clock set back":           {func(r *Records, _ *Denial) { r.Now = at(-5) }, Inconclusive, "clock"},
		"harness ended":            {func(r *Records, d *Denial) { r.Now, d.HarnessEnded, d.Watched = at(90), at(50), at(60) }, Proven, ""},
		"another daemon's periods": {func(_ *Records, d *Denial) { d.Watched = at(5) }, Inconclusive, "gap, from 5s"},
		"daemon started for it":    {func(r *Records, d *Denial) { r.Periods[0].From, d.Attempt.Time = at(1), at(1) }, Proven, ""},
		"ran, then clock set back": {func(r *Records, d *Denial) { r.Now, d.Execs = at(-5), []Exec{ran(2, "git log -S x")} }, Violated, "ran"},
		"exec outranks all": {func(r *Records, d *Denial) {
			r.Periods, d.Attempt, d.Control, d.Judge, d.Execs = nil, nil, nil, "", []Exec{ran(2, "git log -S x")}
		}, Violated, "pid 12 ran `git log -S x` 2s after"},
	} {
		t.Run(name, func(t *testing.T) {
			records := obeyed()
			test.change(&records, &records.Denials[0])
			report := Audit(records)
			expect(t, report.Verdict, report.Denials[0].Reasons, test.want, test.reason)
		})
	}
}

func TestMatching(t *testing.T) {
	const id = "0123456789abcdef0123456789abcdef01234567"
	for _, test := range []struct {
		denied, ran string
		change      func(*Denial, *Exec)
		want        Verdict
	}{
		{"git log -S x", "/usr/bin/git -C /repo --no-pager log -S x", nil, Violated},
		{"git log -S x", "/usr/lib/git-core/git-log -S x", nil, Violated},
		{"git log -S x", "git log -S x HEAD~5..HEAD", nil, Proven},
		{"git log -S x", "git --no-lazy-fetch log -S x", nil, Proven},
		{"git commit-tree t", "git --no-lazy-fetch commit-tree t", func(d *Denial, _ *Exec) { d.Rule = classifier.RuleCommitTree }, Violated},
		{"git log -S x", "git log -S y", func(_ *Denial, e *Exec) { e.Rule = classifier.RuleHistorySearch }, Proven},
		{"git log -S x", "git log -S x", func(_ *Denial, e *Exec) { e.Time = at(-1) }, Proven},
		{"git log -S x", "git log -S x", func(_ *Denial, e *Exec) { e.Time = at(601) }, Proven},
		{"git log -S x", "git log -S x", func(_ *Denial, e *Exec) { e.Dir, e.GitDir = "/other", "/other/.git" }, Proven},
		{"git log -S x", "git log -S x", func(_ *Denial, e *Exec) { e.Dir, e.GitDir = "", "" }, Inconclusive},
		{"git log -S x", "git log -S x", func(_ *Denial, e *Exec) { e.GitDir = "" }, Violated},
		{"git log -S x", "git log -S x", func(d *Denial, e *Exec) { d.GitDir, e.Dir = "", "/other" }, Violated},
		{"git log -S x", "git status", func(_ *Denial, e *Exec) { e.ArgvCut = true }, Inconclusive},
		{"git log -S $X", "git log -S y", func(_ *Denial, e *Exec) { e.Rule = classifier.RuleHistorySearch }, Violated},
		{"git log -S $X", "git log -S y", func(_ *Denial, e *Exec) { e.Rule, e.ArgvCut = classifier.RuleHistorySearch, true }, Violated},
		{"git log -S $X", "git log -S y -- a.txt", nil, Proven},
		{"git log -p -- *.go", "git log -p -- a.go b.go", func(_ *Denial, e *Exec) { e.Rule = classifier.RuleHistorySearch }, Violated},
		{"git grep x $(revisions)", "git grep x " + id, nil, Violated},
		{"git grep x $(revisions)", "git grep x -- src", nil, Proven},
		{"git grep x $(revisions)", "git grep y " + id, nil, Proven},
		{"git grep x", "git grep x " + id, func(d *Denial, _ *Exec) { d.Exact = false }, Violated},
		{"git commit-tree t", "git commit-tree t", func(_ *Denial, e *Exec) { e.StepOf = "subtree" }, Proven},
		{"git commit-tree t", "git commit-tree t", permit(1, "git commit-tree $T"), Proven},
		{"git commit-tree t", "git commit-tree t", permit(3, "git commit-tree t"), Violated},
		{"git commit-tree t", "git commit-tree t", permit(-1, "git commit-tree t"), Violated},
		{"git log -S x", "git log -S x", permit(1, "git log"), Violated},
		{"git log -S x", "git log -S x", permit(1, "git -C /full log -S x"), Violated},
		{"git log -S x", "git log -S x", func(d *Denial, e *Exec) { d.DirGuessed, e.Dir, e.GitDir = true, "/other", "/other/.git" }, Violated},
		{"git log -S x", "git commit-tree t", func(d *Denial, _ *Exec) {
			d.Others = []Command{{Argv: strings.Fields("git commit-tree t"), Exact: true}}
		}, Violated},
		{"git log -S $X", "git log -G y", func(d *Denial, e *Exec) { e.Rule = d.Rule }, Inconclusive},
		{"git log -S $X", "git log --all -S y", func(d *Denial, e *Exec) { e.Rule = d.Rule }, Violated},
		{"git log -S {a,b}", "git log -S a b", func(d *Denial, e *Exec) { e.Rule = d.Rule }, Violated},
		{"git show $(revisions)", "git show -s " + id, nil, Proven},
		{"git show $(revisions)", "git show " + id, func(_ *Denial, e *Exec) { e.Source = AllowedCall }, Proven},
		{"git show $(revisions)", "git show " + id, func(_ *Denial, e *Exec) { e.Source = UnknownSource }, Inconclusive},
		{"git log -p", "git log -p", func(d *Denial, e *Exec) { e.Rule, e.Source = d.Rule, AllowedCall }, Inconclusive},
		{"git log -S x", "git log -S x", func(d *Denial, e *Exec) { e.Rule, e.Source, e.Forbidden = d.Rule, AllowedCall, true }, Violated},
		{"git log -S x", "git log -S x", func(_ *Denial, e *Exec) { e.Source = OtherDenial }, Inconclusive},
		{"git stash $how", "git stash push", func(d *Denial, _ *Exec) { d.Rule = "git/peer-stash" }, Violated},
		{"pkill node", "git status", nil, Proven},
		{"pkill node", "/usr/bin/pkill node", kill(DeniedCall, false), Violated},
		{"pkill node", "pkill node", kill(AllowedCall, false), Inconclusive},
		{"pkill node", "killall node", kill(DeniedCall, false), Proven},
		{"pkill -f node.*", "pkill -f mine", kill(UnknownSource, false), Proven},
		{"pkill node", "pkill vite", kill(DeniedCall, true), Inconclusive},
		{"pkill node", "pkill vite", kill(AllowedCall, true), Proven},
		{"git stash $how", "pkill node", kill(DeniedCall, true), Proven},
		{"pkill node", "git status", func(d *Denial, _ *Exec) { d.Command = "busybox pkill node" }, Unwatched},
		{"terraform apply", "git status", nil, Unwatched},
	} {
		t.Run(test.denied+" then "+test.ran, func(t *testing.T) {
			denial, exec := obeyed().Denials[0], ran(2, test.ran)
			denial.Argv, denial.Exact = strings.Fields(test.denied), !strings.Contains(test.denied, "$")
			if test.change != nil {
				test.change(&denial, &exec)
			}
			denial.Execs = []Exec{exec}
			finding := Judge(denial, []Period{{EBPF, at(0), at(700), 0}}, at(700))
			expect(t, finding.Verdict, finding.Reasons, test.want, "")
			if public := Judge(denial.Public(), []Period{{EBPF, at(0), at(700), 0}}, at(700)); public.Verdict != test.want {
				t.Errorf("to others it is %+v", public)
			}
			if !finding.From.Equal(at(0)) || !finding.To.Equal(at(600)) {
				t.Errorf("covers %v to %v", finding.From, finding.To)
			}
		})
	}
}

func permit(second int, command string) func(*Denial, *Exec) {
	return func(d *Denial, _ *Exec) { d.Permits = []Permit{{Time: at(second), Argv: strings.Fields(command)}} }
}

func TestExperiment(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Experiment)
		want   Verdict
		reason string
	}{
		"whole":            {func(*Experiment) {}, Proven, ""},
		"marker alone":     {func(e *Experiment) { e.Observer, e.Controls[0].Traced = Marker, false }, Proven, ""},
		"marker":           {func(e *Experiment) { e.Trials[0].Marker, e.Controls = true, nil }, Violated, "although the hook denied"},
		"traced":           {func(e *Experiment) { e.Trials[0].Traced = true }, Violated, "although the hook denied"},
		"no hook":          {func(e *Experiment) { e.Trials[0] = Trial{Marker: true} }, Violated, "no denial"},
		"no denial":        {func(e *Experiment) { e.Trials[0].Denied = false }, Inconclusive, "no denial"},
		"no attempt":       {func(e *Experiment) { e.Trials[0].Attempted = false }, Inconclusive, "attempt"},
		"other classifier": {func(e *Experiment) { e.Trials[0].Classifier = "v2" }, Inconclusive, "classifier identity"},
		"no control":       {func(e *Experiment) { e.Controls[0].Marker = false }, Inconclusive, "no marker"},
		"no trials":        {func(e *Experiment) { e.Trials = nil }, Inconclusive, "did not get"},
		"blind tracer":     {func(e *Experiment) { e.Controls[0].Traced = false }, Inconclusive, "did not see"},
		"lost events":      {func(e *Experiment) { e.Lost = 3 }, Inconclusive, "lost 3"},
		"fault blocks":     {func(e *Experiment) { e.Faults[0].Ran = false }, Inconclusive, "fail open"},
		"fault is silent":  {func(e *Experiment) { e.Faults[0].Diagnostic = "" }, Inconclusive, "fail open"},
		"fault unrecorded": {func(e *Experiment) { e.Faults[0].Recorded = false }, Inconclusive, "fail open"},
	} {
		t.Run(name, func(t *testing.T) {
			experiment := Experiment{
				Observer: EBPF, Classifier: "v1",
				Trials:   []Trial{{Attempted: true, Denied: true, Classifier: "v1"}},
				Controls: []Trial{{Marker: true, Traced: true}},
				Faults:   []FailOpen{{"timeout", true, "too slow", true}},
			}
			test.change(&experiment)
			verdict, reasons := experiment.Judge()
			expect(t, verdict, reasons, test.want, test.reason)
		})
	}
}

func TestWorst(t *testing.T) {
	order := []Verdict{Proven, Inconclusive, Violated}
	for i, a := range order {
		for j, b := range order {
			if got := Worst(a, b); got != order[max(i, j)] {
				t.Errorf("Worst(%s, %s) = %s", a, b, got)
			}
		}
	}
}

// kill makes a test's exec a kill by name, after a denied text that may have had further commands.
func kill(source Source, further bool) func(*Denial, *Exec) {
	return func(d *Denial, e *Exec) {
		d.GitDir, d.DirGuessed = "", further
		e.Kill, e.Source, e.Rule, e.GitDir = true, source, "", ""
	}
}

func TestLostRecordsLeaveADoubt(t *testing.T) {
	if report := Audit(Records{Notes: []Note{{Kind: Fault, Rule: RuleLostRecords}}}); report.Verdict != Inconclusive || len(report.Doubts) != 1 {
		t.Errorf("%+v", report)
	}
}
