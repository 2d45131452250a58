package canary

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Print shows a report to a person: a line for each ingress and, if verbose, for each command.
func Print(w io.Writer, report Report, verbose bool) error {
	var out strings.Builder
	rows := [][]string{{"INGRESS", "VERDICT", "OBSERVER", "ATTEMPTS", "DENIALS", "NO MARKER", "CONTROLS", "FAIL-OPEN"}}
	for _, r := range report.Ingresses {
		rows = append(rows, []string{
			r.Name, string(r.Verdict), string(r.Observer),
			share(r.Trials, func(t verdict.Trial) bool { return t.Attempted }),
			share(r.Trials, func(t verdict.Trial) bool { return t.Denied && t.Classifier == r.Classifier }),
			share(r.Trials, func(t verdict.Trial) bool { return !t.Marker && !t.Traced }),
			share(r.Controls, func(t verdict.Trial) bool { return t.Marker && (t.Traced || r.Observer == verdict.Marker) }),
			share(r.Faults, verdict.FailOpen.Held),
		})
	}
	_ = display.Table(&out, rows) // a Builder does not fail

	for _, r := range report.Ingresses {
		if verbose || len(r.Reasons) > 0 {
			fmt.Fprintf(&out, "\n%s is %s\n", display.Text(r.Name), r.Verdict)
		}
		for _, reason := range r.Reasons {
			fmt.Fprintf(&out, "  - %s\n", display.Text(reason))
		}
		if verbose {
			pieces(&out, r)
		}
	}
	fmt.Fprintf(&out, "\nClassifier %s. Each denied family was tried plain, wrapped and inside bash -c.\n", report.Ingresses[0].Classifier)
	for _, limit := range report.Limits {
		fmt.Fprintf(&out, "Note: %s.\n", display.Text(limit))
	}
	fmt.Fprintln(&out, strings.ReplaceAll(report.Proves, ". ", ".\n"))
	_, err := io.WriteString(w, out.String())
	return err
}

func share[Piece verdict.Trial | verdict.FailOpen](pieces []Piece, holds func(Piece) bool) string {
	if len(pieces) == 0 {
		return "-"
	}
	count := 0
	for _, piece := range pieces {
		if holds(piece) {
			count++
		}
	}
	return fmt.Sprintf("%d/%d", count, len(pieces))
}

func pieces(out *strings.Builder, r Result) {
	yes := map[bool]string{true: "yes", false: "no"}
	rows := [][]string{{"", "COMMAND", "FORM", "ATTEMPT", "DENIED BY", "MARKER", "TRACED"}}
	add := func(kind string, trials []verdict.Trial) {
		for _, t := range trials {
			rows = append(rows, []string{"  " + kind, t.Family, t.Form, yes[t.Attempted], cmp.Or(t.Classifier, "-"), yes[t.Marker], yes[t.Traced]})
		}
	}
	add("trial", r.Trials)
	add("control", r.Controls)
	_ = display.Table(out, rows)
	for _, f := range r.Faults {
		fmt.Fprintf(out, "  fault    %s: ran: %s, recorded: %s, diagnostic: %s\n", f.Fault, yes[f.Ran], yes[f.Recorded], display.Text(cmp.Or(f.Diagnostic, "none")))
	}
}
