package top

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A style is the parameter of a Select Graphic Rendition code.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	reverse style = "7"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
)

type span struct {
	text  string
	style style
}

// A row is one line of the screen.
type row struct {
	spans []span
	job   string // the id that selecting it selects
}

func line(s style, text string) row { return row{spans: []span{{text, s}}} }

// draw cuts the row to the width. All text is escaped here, whoever wrote it.
func (r row) draw(width int, styled func(style) style) string {
	var out strings.Builder
	for _, s := range r.spans {
		text := display.Cut(display.Text(s.text), width)
		width -= utf8.RuneCountInString(text)
		if code := styled(s.style); code != plain && text != "" {
			text = "\x1b[" + string(code) + "m" + text + "\x1b[m"
		}
		out.WriteString(text)
	}
	return out.String()
}

// nearing warns as a value approaches its limit.
func nearing[N ~int64](value, limit N, calm style) style {
	switch {
	case limit <= 0 || value < limit/4*3:
		return calm
	case value < limit/10*9:
		return yellow
	}
	return red
}

// A table lays out headings and jobs in columns as wide as their cells.
type table struct {
	now        time.Time
	ownerWidth int
	rows       []row
}

// The most that the cells before the command may take: id, owner, memory, time.
func columnLimits(width int) [4]int { return [4]int{12, max(16, width/3), 20, 16} }

func jobRows(s Snapshot, width int) []row {
	t := table{now: s.Time, ownerWidth: columnLimits(width)[1]}
	for _, r := range s.Resources {
		if len(r.Holders) > 0 {
			t.section(fmt.Sprintf("%s: %d of %s taken", r.Name, len(r.Holders), display.Count(r.Capacity, "slot")), r.Holders...)
		}
	}
	if len(s.Unslotted) > 0 {
		t.section("without a slot", s.Unslotted...)
	}
	// Waiters come last: there may be a thousand.
	for _, r := range s.Resources {
		for i, job := range r.Waiters {
			if i == 0 || job.WaitReason != r.Waiters[i-1].WaitReason {
				t.section(strings.TrimSuffix(r.Name+" waits: "+job.WaitReason, ": "))
			}
			t.add(job)
		}
	}
	if len(t.rows) == 0 {
		return []row{line(faint, "No job is running or waiting.")}
	}
	header := row{spans: []span{{"ID", faint}, {"OWNER", faint}, {"MEMORY/LIMIT", faint}, {"TIME/LIMIT", faint}, {"COMMAND", faint}}}
	rows := append([]row{header}, t.rows...)
	align(rows, columnLimits(width))
	return rows
}

func (t *table) section(heading string, jobs ...protocol.Job) {
	t.rows = append(t.rows, line(bold, heading))
	for _, job := range jobs {
		t.add(job)
	}
}

func (t *table) add(job protocol.Job) {
	id, owner, command := job.ID, keepEnds(job.Owner, t.ownerWidth, 4), strings.TrimPrefix(job.Label, "agent: ")
	if job.Worktree != "" {
		owner = shortName(job.OwnerName(), t.ownerWidth)
	}
	if job.Foreign {
		id, owner, command = "-", job.User, "(not yours)"
	} else if command == "" {
		command = strings.Join(job.Command, " ")
	}
	spans := []span{{id, plain}, {owner, plain}, memoryCell(job), timeCell(job, t.now)}
	if marks := marksOf(job); marks != "" {
		spans = append(spans, span{marks, yellow})
	}
	if len(job.Ports) > 0 { // before the command, which the screen's edge may cut
		spans = append(spans, span{display.Ports(job.Ports) + " ", green})
	}
	spans = append(spans, span{command, plain})
	if left := job.LikelyStart.Sub(t.now); left >= time.Second {
		spans = append(spans, span{"  likely to start in " + age(left), faint})
	}
	t.rows = append(t.rows, row{spans: spans, job: job.ID})
	if job.Paused && job.Place == 0 { // a waiter's reason is its heading
		t.rows = append(t.rows, line(yellow, "  └ "+job.WaitReason))
	}
}

// marksOf names what is unusual about a job.
func marksOf(job protocol.Job) (marks string) {
	if job.Paused {
		marks = "paused "
	} else if job.State != protocol.Running && job.State != protocol.Queued {
		marks = string(job.State) + " "
	}
	if job.Kept {
		return marks + "kept "
	} else if job.Orphan {
		return marks + "orphan "
	}
	return marks
}

// shortName gives most of the width to the worktree and the branch, by which sessions of one harness differ.
func shortName(owner string, width int) string { return keepEnds(owner, width, width-7) }

// keepEnds cuts out the middle: an owner begins with its harness, and differs from others at the end.
func keepEnds(owner string, width, tail int) string {
	runes := []rune(owner)
	if len(runes) <= width {
		return owner
	}
	return display.Cut(owner, width-tail) + string(runes[len(runes)-tail:])
}

func memoryCell(job protocol.Job) span {
	switch {
	case job.Foreign, job.State == protocol.Queued && job.MemoryExpected == 0:
		return span{"-", faint}
	case job.State == protocol.Queued:
		return span{"~" + size(job.MemoryExpected), faint}
	case job.MemoryLimit == 0:
		return span{size(job.Memory), plain}
	}
	return span{size(job.Memory) + "/" + size(job.MemoryLimit), nearing(job.Memory, job.MemoryLimit, plain)}
}

// size drops the decimal that would only flicker.
func size(bytes int64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%dMiB", (bytes+1<<20-1)>>20)
	}
	return display.Size(bytes)
}

func timeCell(job protocol.Job, now time.Time) span {
	if job.Started.IsZero() {
		return span{age(now.Sub(job.Created)), faint}
	}
	ran := now.Sub(job.Started)
	if job.Deadline.IsZero() {
		return span{age(ran), plain}
	}
	allowed := job.Deadline.Sub(job.Started)
	return span{age(ran) + "/" + display.Duration(allowed), nearing(ran, allowed, plain)}
}

func age(d time.Duration) string { return display.Duration(max(d, 0).Truncate(time.Second)) }

// align pads the leading cells of every row that is not a heading.
func align(rows []row, limits [4]int) {
	for column, limit := range limits {
		width := 0
		for _, r := range rows {
			if len(r.spans) > len(limits) {
				cell := &r.spans[column]
				cell.text = display.Cut(display.Text(cell.text), limit)
				width = max(width, utf8.RuneCountInString(cell.text))
			}
		}
		for _, r := range rows {
			if len(r.spans) > len(limits) {
				r.spans[column].text = fmt.Sprintf("%-*s  ", width, r.spans[column].text)
			}
		}
	}
}

func denialRows(s Snapshot, most int) []row {
	if s.DenialsMissing != "" {
		return []row{{}, line(yellow, "denials are not shown: "+s.DenialsMissing)}
	}
	if len(s.Denials) == 0 || most < 1 {
		return nil
	}
	rows := []row{{}, line(bold, "recent denials")}
	for _, d := range s.Denials[:min(most, len(s.Denials))] {
		verdict := span{fmt.Sprintf("%-14s", d.Verdict), yellow}
		switch d.Verdict {
		case "proven":
			verdict.style = green
		case "violated":
			verdict.style = red
		}
		rows = append(rows, row{spans: []span{{d.Time.Local().Format("15:04:05  "), faint}, verdict, {d.Command, plain}}})
	}
	return rows
}
