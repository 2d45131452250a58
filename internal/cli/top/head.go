package top

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// counts puts each live job under one of running, paused and queued.
type counts struct {
	running int // its processes execute, with a slot or without
	yielded int // those of the running ones that nobody waits for
	paused  int
	queued  int
}

func countJobs(s Snapshot) (c counts) {
	jobs := s.Unslotted
	for _, r := range s.Resources {
		jobs = slices.Concat(jobs, r.Holders, r.Waiters)
	}
	for _, job := range jobs {
		switch {
		case job.Paused:
			c.paused++
		case job.State == protocol.Queued:
			c.queued++
		case job.State == protocol.Yielded:
			c.yielded++
			c.running++
		default:
			c.running++
		}
	}
	return c
}

func headRows(s Snapshot, width int) []row {
	c := countJobs(s)
	summary := fmt.Sprintf("  %d running (%d yielded), %d paused, %d queued", c.running, c.yielded, c.paused, c.queued)
	clock := s.Time.Local().Format(" 15:04:05")
	const title = "tollrun"
	rows := []row{
		{spans: []span{{title, bold}, {fmt.Sprintf("%-*s", max(width-len(title)-len(clock), 0), summary), plain}, {clock, faint}}},
		poolRow(s.Pool, width),
	}
	if left := s.Pool.LeftInTmpfs; left > 0 {
		rows = append(rows, line(yellow, "      finished jobs left "+size(left)+" of that in tmpfs, such as /dev/shm"))
	}
	if m := s.Machine; m.Total > 0 {
		rows = append(rows, row{spans: []span{
			{"rest  ", bold},
			{fmt.Sprintf("harnesses %s, other programs %s, ", size(m.Harnesses), size(m.Other)), plain},
			{fmt.Sprintf("%s of %s available", size(m.Available), size(m.Total)), nearing(m.Total-m.Available, m.Total, plain)},
		}})
	}
	if pause := s.Pause; pause != nil {
		text := "heavy work is paused by " + pause.By
		if !pause.Until.IsZero() {
			text += " until " + pause.Until.Local().Format(time.TimeOnly)
		}
		rows = append(rows, line(yellow, text))
	}
	return append(rows, row{})
}

func poolRow(pool protocol.Pool, width int) row {
	if pool.Size <= 0 {
		return line(faint, "pool  memory is not measured here")
	}
	cells := int64(min(max(width-53, 10), 60))
	used := min((pool.Used*cells+pool.Size-1)/pool.Size, cells)
	expected := min(max(pool.Expected*cells/pool.Size, used), cells)
	return row{spans: []span{
		{"pool  ", bold},
		{strings.Repeat("█", int(used)), nearing(pool.Used, pool.Size, green)},
		{strings.Repeat("▒", int(expected-used)), green},
		{strings.Repeat("·", int(cells-expected)), faint},
		{fmt.Sprintf("  %s of %s used, %s expected", size(pool.Used), size(pool.Size), size(pool.Expected)), plain},
	}}
}

// sessionRows shows the largest sessions.
func sessionRows(s Snapshot, width, most int) []row {
	if len(s.Sessions) == 0 || most < 1 {
		return nil
	}
	limits := columnLimits(width)
	rows := []row{{spans: []span{{"SESSION", faint}, {"OWNER", faint}, {"MEMORY", faint}, {"HARNESS'S OWN", faint}, {"JOBS", faint}}}}
	for _, session := range s.Sessions[:min(most, len(s.Sessions))] {
		own := span{size(session.HarnessMemory), plain}
		if !session.Alive {
			own = span{"it is gone", yellow}
		}
		rows = append(rows, row{spans: []span{
			{session.ID, plain}, {shortName(session.OwnerName(), limits[1]), plain}, {size(session.Memory), plain}, own, {strconv.Itoa(len(session.Jobs)), plain},
		}})
	}
	align(rows, limits)
	if more := len(s.Sessions) - most; more > 0 {
		rows = append(rows, line(faint, fmt.Sprintf("… and %d smaller", more)))
	}
	return append(rows, row{})
}

func legendRows(s Snapshot) []row {
	if countJobs(s).yielded == 0 {
		return nil
	}
	return []row{line(faint, "yielded: it runs on in the background, and no caller waits for it")}
}
