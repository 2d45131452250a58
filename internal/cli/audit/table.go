package audit

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/verdict"
)

const commandWidth = 60

// Print shows a report to a person. Text from commands is escaped.
func Print(w io.Writer, report verdict.Report) error {
	p := printer{report: report}
	p.findOrigins()
	p.denials()
	for _, doubt := range report.Doubts {
		fmt.Fprintf(&p.out, "Inconclusive: %s\n", display.Text(doubt))
	}
	p.notes("Faults: these commands ran as written", report.Faults)
	p.notes("Refused signals and controls", report.Refusals)
	p.notes("Overrides", report.Overrides)
	p.notes("Rewritten, but never queued (a refused or open prompt, a shell that stopped early, or a lost rewrite)", report.Unqueued)
	p.notes("Git that only the tracer saw", report.Git)
	_, err := io.WriteString(w, p.out.String())
	return err
}

type printer struct {
	report verdict.Report
	out    strings.Builder
	// severalUsers adds a column, as for root on a shared host.
	severalUsers bool
}

func (p *printer) findOrigins() {
	users := map[string]bool{}
	for _, finding := range p.report.Denials {
		users[user(finding.Origin)] = true
	}
	for _, note := range slices.Concat(p.report.Faults, p.report.Overrides, p.report.Refusals, p.report.Unqueued, p.report.Git) {
		users[user(note.Origin)] = true
	}
	p.severalUsers = len(users) > 1
}

func user(origin verdict.Origin) string {
	if origin.Container == "" {
		return strconv.Itoa(origin.UID)
	}
	return fmt.Sprintf("%d in %s", origin.UID, display.Cut(origin.Container, 13))
}

func (p *printer) denials() {
	since := p.report.Since.Local().Format(time.DateTime)
	if len(p.report.Denials) == 0 {
		fmt.Fprintf(&p.out, "No denials since %s.\n", since)
		return
	}
	rows, details := [][]string{p.row("TIME", "USER", "VERDICT", "COVERS", "HARNESS", "RULE", "COMMAND")}, [][]string{nil}
	counts := map[verdict.Verdict]int{}
	for _, f := range p.report.Denials {
		counts[f.Verdict]++
		rows = append(rows, p.row(p.clock(f.From), user(f.Origin), string(f.Verdict), display.Duration(max(f.To.Sub(f.From), 0)),
			cmp.Or(f.Adapter, "-"), f.Rule, display.Cut(f.Command, commandWidth)))
		lines := slices.Clone(f.Reasons)
		for _, excused := range f.Excused {
			lines = append(lines, "no violation: "+excused)
		}
		details = append(details, lines)
	}
	p.table(rows, details)
	fmt.Fprintf(&p.out, "\n%s since %s: %d proven, %d inconclusive, %d violated", display.Count(len(p.report.Denials), "denial"), since,
		counts[verdict.Proven], counts[verdict.Inconclusive], counts[verdict.Violated])
	if n := counts[verdict.Unwatched]; n > 0 {
		fmt.Fprintf(&p.out, ", %d unwatched", n)
	}
	p.out.WriteString(".\n")
}

func (p *printer) notes(title string, notes []verdict.Note) {
	if len(notes) == 0 {
		return
	}
	var rows, details [][]string
	for _, note := range notes {
		command := display.Cut(cmp.Or(note.Command, "(the command is not known)"), commandWidth)
		rows = append(rows, p.row(p.clock(note.Time), user(note.Origin), cmp.Or(note.Rule, note.Adapter, "tollrun"), command))
		details = append(details, nil)
		if note.Kind != verdict.Unqueued { // the title says it
			details[len(details)-1] = []string{note.Reason}
		}
	}
	fmt.Fprintf(&p.out, "\n%s\n", title)
	p.table(rows, details)
}

func (p *printer) row(time, user string, cells ...string) []string {
	if p.severalUsers {
		return append([]string{time, user}, cells...)
	}
	return append([]string{time}, cells...)
}

// table puts each row's details beneath it, outside the columns.
func (p *printer) table(rows, details [][]string) {
	var aligned strings.Builder
	_ = display.Table(&aligned, rows) // a Builder does not fail
	for i, line := range slices.Collect(strings.Lines(aligned.String())) {
		p.out.WriteString(line)
		for _, detail := range details[i] {
			fmt.Fprintf(&p.out, "  - %s\n", display.Text(detail))
		}
	}
}

func (p *printer) clock(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == p.report.Now.Local().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("Jan _2 15:04:05")
}
