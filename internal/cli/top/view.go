package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/protocol"
)

// A view is the state of the screen. It does no I/O.
type view struct {
	snapshot Snapshot
	stale    error  // why the snapshot could not be renewed
	selected string // an id, so that rows moving under the cursor cannot change what is cancelled
	asking   bool   // whether to cancel the selected job
	message  string
	scroll   int
	colour   bool
}

type key int

const (
	otherKey key = iota
	upKey
	downKey
	cancelKey
	frontKey
	pauseKey
	resumeKey
	yesKey
	quitKey
)

// decodeKeys reads what a terminal sent at once. A sequence that it does not know is one otherKey.
func decodeKeys(input []byte) (keys []key) {
	for i := 0; i < len(input); i++ {
		k := otherKey
		switch input[i] {
		case 'k':
			k = upKey
		case 'j':
			k = downKey
		case 'c':
			k = cancelKey
		case 'f':
			k = frontKey
		case 'p':
			k = pauseKey
		case 'r':
			k = resumeKey
		case 'y':
			k = yesKey
		case 'q', 'C' - '@', 'D' - '@':
			k = quitKey
		case '\x1b':
			if i+2 >= len(input) || input[i+1] != '[' && input[i+1] != 'O' {
				break
			}
			for i += 2; i < len(input)-1 && input[i] < '@'; {
				i++
			}
			switch input[i] {
			case 'A':
				k = upKey
			case 'B':
				k = downKey
			}
		}
		keys = append(keys, k)
	}
	return keys
}

func (v *view) selectable() (ids []string) {
	for _, r := range jobRows(v.snapshot, 0) {
		if r.job != "" {
			ids = append(ids, r.job)
		}
	}
	return ids
}

func (v *view) update(s Snapshot, err error) {
	v.stale = err
	if err != nil {
		return
	}
	v.snapshot = s
	if v.selected != "" && !slices.Contains(v.selectable(), v.selected) {
		v.selected, v.asking = "", false
	}
}

// press handles a key, and returns what to ask of the daemon, if anything.
func (v *view) press(k key) (request protocol.Request) {
	v.message = ""
	switch {
	case v.asking:
		v.asking = false
		if k == yesKey {
			v.message = "Cancelling " + v.selected + "…"
			return protocol.Request{Op: protocol.OpCancel, ID: v.selected}
		}
		return request
	case k == pauseKey && v.snapshot.Pause == nil:
		return protocol.Request{Op: protocol.OpPause}
	case k == pauseKey, k == resumeKey:
		return protocol.Request{Op: protocol.OpResume}
	case k == frontKey && v.selected == "":
		v.message = "Select a waiter first."
		return request
	case k == frontKey:
		return protocol.Request{Op: protocol.OpFront, ID: v.selected}
	}
	ids := v.selectable()
	if len(ids) == 0 {
		return request
	}
	at := slices.Index(ids, v.selected)
	switch k {
	case upKey:
		v.selected = ids[max(at-1, 0)]
	case downKey:
		v.selected = ids[min(at+1, len(ids)-1)]
	case cancelKey:
		v.selected, v.asking = ids[max(at, 0)], true
	}
	return request
}

// resultOf says what came of a request that press made.
func resultOf(request protocol.Request, err error) string {
	switch {
	case err != nil:
		return "Not done: " + err.Error()
	case request.Op == protocol.OpCancel:
		return "Job " + request.ID + " is completed."
	case request.Op == protocol.OpFront:
		return "Job " + request.ID + " goes first."
	case request.Op == protocol.OpPause:
		return "Paused, also after you quit. Jobs that already run go on."
	}
	return "Heavy work is admitted again."
}

func (v *view) foot() row {
	switch {
	case v.asking:
		return line(bold, "Cancel job "+v.selected+" and all its processes? y/n")
	case v.stale != nil:
		return line(red, "Not live: "+v.stale.Error())
	case v.message != "":
		return line(yellow, v.message)
	case v.snapshot.Pause != nil:
		return line(faint, "↑↓ select   c cancel   f move to front   p resume   q quit")
	}
	return line(faint, "↑↓ select   c cancel   f move to front   p pause   q quit")
}

// frame returns exactly height lines, none wider than width.
func (v *view) frame(width, height int) []string {
	rows := slices.Concat(headRows(v.snapshot, width), sessionRows(v.snapshot, width, height/5))
	below := slices.Concat(legendRows(v.snapshot), denialRows(v.snapshot, height/6))
	room := max(height-len(rows)-len(below)-1, 1)
	rows = slices.Concat(rows, v.window(jobRows(v.snapshot, width), room), below)
	for len(rows) < height {
		rows = append(rows, row{})
	}
	return v.draw(append(rows[:height-1], v.foot()), width)
}

// window scrolls the rows under their header so that the selected one shows.
func (v *view) window(rows []row, room int) []row {
	if len(rows) <= room || room < 3 {
		v.scroll = 0
		return rows[:min(room, len(rows))]
	}
	body, shown := rows[1:], room-2
	at := max(slices.IndexFunc(body, func(r row) bool { return r.job != "" && r.job == v.selected }), 0)
	// Keep the line above the selected one in sight: it may be its heading.
	v.scroll = max(min(v.scroll, at-1, len(body)-shown), at-shown+1, 0)
	more := line(faint, fmt.Sprintf("… %d lines above, %d below", v.scroll, len(body)-shown-v.scroll))
	return slices.Concat(rows[:1], body[v.scroll:v.scroll+shown], []row{more})
}

func (v *view) draw(rows []row, width int) []string {
	lines := make([]string, len(rows))
	for i, r := range rows {
		lines[i] = r.draw(width, func(s style) style {
			switch {
			case r.job != "" && r.job == v.selected:
				return reverse
			case !v.colour:
				return plain
			}
			return s
		})
	}
	return lines
}

// Text is one whole frame without escape codes, for output that is not a terminal.
func Text(s Snapshot) string {
	const headWidth, rowWidth = 80, 160
	v := view{snapshot: s}
	rows := slices.Concat(headRows(s, headWidth), sessionRows(s, rowWidth, len(s.Sessions)), jobRows(s, rowWidth), legendRows(s), denialRows(s, len(s.Denials)))
	return strings.Join(v.draw(rows, rowWidth), "\n") + "\n"
}
