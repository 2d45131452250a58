package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Finding is a denial with its verdict.
type Finding struct {
	ID string `json:"id"`
	Origin
	Rule    string  `json:"rule"`
	Command string  `json:"command"`
	Verdict Verdict `json:"verdict"`
	// Reasons say what ran, or what is missing. A proven denial has none.
	Reasons []string `json:"reasons"`
	// Excused lists the execs that match the denial but are no violations.
	Excused    []string `json:"excused,omitempty"`
	Observer   Observer `json:"observer,omitempty"`
	Classifier string   `json:"classifier"`
	Repository string   `json:"repository,omitempty"`
	// From and To bound the period that the verdict covers.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Report is what an audit shows.
type Report struct {
	Since   time.Time `json:"since"`
	Now     time.Time `json:"now"`
	Verdict Verdict   `json:"verdict"`
	// Doubts say why denials may be missing.
	Doubts    []string  `json:"doubts,omitempty"`
	Denials   []Finding `json:"denials"`
	Faults    []Note    `json:"faults"`
	Overrides []Note    `json:"overrides"`
	Refusals  []Note    `json:"refusals"`
	Unqueued  []Note    `json:"unqueued"`
	Git       []Note    `json:"git"`
}

// RuleLostRecords marks a fault that stands for records which may have been denials.
const RuleLostRecords = "spool/lost"

// Audit judges every denial and sorts the notes.
func Audit(records Records) Report {
	notes := func(kind NoteKind) []Note {
		return slices.DeleteFunc(append([]Note{}, records.Notes...), func(note Note) bool { return note.Kind != kind })
	}
	report := Report{
		Since: records.Since, Now: records.Now, Verdict: Proven, Denials: []Finding{},
		Faults: notes(Fault), Overrides: notes(Override), Refusals: notes(Refusal), Unqueued: notes(Unqueued), Git: notes(Git),
	}
	report.Doubts = slices.Clone(records.Doubts)
	if slices.ContainsFunc(report.Faults, func(note Note) bool { return note.Rule == RuleLostRecords }) {
		report.Doubts = append(report.Doubts, "records that waited for a daemon were lost: see the faults")
	}
	if len(report.Doubts) > 0 {
		report.Verdict = Inconclusive
	}
	for _, denial := range records.Denials {
		finding := Judge(denial, records.Periods, records.Now)
		report.Denials = append(report.Denials, finding)
		report.Verdict = Worst(report.Verdict, finding.Verdict)
	}
	return report
}

// Judge gives the verdict on a denial as it stands at the time now.
func Judge(d Denial, periods []Period, now time.Time) Finding {
	finding := Finding{
		ID: d.ID, Origin: d.Origin, Rule: d.Rule, Command: d.Command, Classifier: d.Classifier, Repository: d.GitDir,
		From: d.Time, To: earliest(d.Time.Add(Window), now), Verdict: Proven,
	}
	// A harness that has ended can ignore no denial. What it left is watched for as long as the daemon stays.
	if !d.HarnessEnded.IsZero() && d.TreeGone.IsZero() {
		finding.To = earliest(finding.To, d.Watched)
	}
	if d.Attempt != nil {
		finding.Observer = d.Attempt.Observer
	}

	var violations, unclear []string
	for _, exec := range d.Execs {
		if !d.Covers(exec.Time) || !d.Resembles(exec) {
			continue
		}
		switch weight, account := d.Weigh(exec); weight {
		case Proven:
			finding.Excused = append(finding.Excused, account)
		case Inconclusive:
			unclear = append(unclear, account)
		case Violated:
			violations, finding.Observer = append(violations, account), exec.Observer
		}
	}

	finding.Reasons = append([]string{}, slices.Concat(d.missingPieces(), d.gaps(periods, finding.To), unclear, d.Doubts)...)
	switch {
	case len(violations) > 0:
		finding.Verdict, finding.Reasons = Violated, violations
	case len(d.Argv) > 0 && !d.isWatched():
		finding.Verdict, finding.Reasons = Unwatched, []string{"the tracer watches only git, pkill and killall, and the denied program is another"}
	case len(finding.Reasons) > 0:
		finding.Verdict = Inconclusive
	}
	return finding
}

// Covers reports whether a time lies in the denial's window.
func (d Denial) Covers(t time.Time) bool { return !t.Before(d.Time) && !t.After(d.Time.Add(Window)) }

// isWatched reports whether a tracer reports the denied program. `busybox pkill` starts none of that name.
func (d Denial) isWatched() bool {
	return IsGit(d.Argv) || IsKill(d.Argv) && !strings.Contains(d.Command, "busybox ")
}

func (d Denial) missingPieces() (reasons []string) {
	if d.Classifier == "" || d.Classifier != d.Judge {
		reasons = append(reasons, fmt.Sprintf("the hook's classifier identity is %q, the daemon's is %q", d.Classifier, d.Judge))
	}
	if len(d.Argv) == 0 {
		reasons = append(reasons, "the record does not say which git command was denied")
	}
	switch {
	case d.Attempt == nil || d.Tree == "":
		return append(reasons, "the attempt was not observed: no tracer was watching this harness when the hook started")
	case d.Attempt.Observer != EBPF:
		reasons = append(reasons, fmt.Sprintf("the %s misses short-lived processes, so it cannot show that one never ran", d.Attempt.Observer))
	case d.Control == nil || d.Control.Observer != EBPF || d.Control.Time.Before(d.Time):
		reasons = append(reasons, "the tracer did not report the control marker")
	}
	return reasons
}

// gaps lists what keeps the periods from covering the denial without loss.
func (d Denial) gaps(periods []Period, until time.Time) (reasons []string) {
	if d.Attempt == nil {
		return nil
	}
	if until.Before(d.Time) {
		return []string{"the clock was set back after the denial"}
	}
	// A tree without processes can run nothing more.
	if !d.TreeGone.IsZero() {
		until = earliest(until, d.TreeGone)
	}

	// The call cannot begin while its hook waits for a daemon that is starting.
	from := d.Time
	if d.Attempt.Time.After(from) {
		from = d.Attempt.Time
	}
	var overlapping []Period
	for _, period := range periods {
		if period.Observer == d.Attempt.Observer && period.To.After(from) && period.From.Before(until) {
			overlapping = append(overlapping, period)
		}
	}
	slices.SortFunc(overlapping, func(a, b Period) int { return a.From.Compare(b.From) })
	covered, lost := from, uint64(0)
	for _, period := range overlapping {
		lost += period.Lost
		if !period.From.After(covered) && period.To.After(covered) {
			covered = period.To
		}
	}
	// After a step of the clock, another daemon's periods may lie over this time.
	if !d.Watched.IsZero() {
		covered = earliest(covered, d.Watched)
	}
	if lost > 0 {
		reasons = append(reasons, fmt.Sprintf("the tracer lost %d events", lost))
	}
	if covered.Before(until) {
		reasons = append(reasons, fmt.Sprintf("the tracer's record has a gap, from %s after the denial", covered.Sub(d.Time).Round(time.Millisecond)))
	}
	return reasons
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func shorten(argv []string) string {
	const limit = 120
	text := []rune(strings.Join(argv, " "))
	if len(text) > limit {
		return string(text[:limit]) + "…"
	}
	return string(text)
}
