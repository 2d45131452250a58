package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
)

// Table is a copy of the process table. The zero value is empty and ready, and
// it is safe for concurrent use.
//
// A row is read when its process is new, once more at the next Refresh, by when
// it has usually called exec and setsid, and again when its parent has gone.
// For a Name, Ended or Stopped that is current, ask [Process.Status].
type Table struct {
	mu       sync.Mutex
	rows     map[int]*row
	order    []*row         // by mark
	children map[int][]*row // made on demand
	last     Mark

	listings uint64
	activity string // the system's fork and exit counters before the last listing
	settled  bool   // two listings in a row had that activity
}

// Mark is a point in a table's history. The zero Mark is its beginning.
type Mark uint64

type row struct {
	Status
	mark    Mark
	id      uint64
	listing uint64 // the last one that had it
	young   bool
}

// entry is one process of a listing.
type entry struct {
	pid    int
	id     uint64  // differs when the pid is used again
	status *Status // where listing tells it at no further cost
}

func (e entry) read() (Status, error) {
	if e.status != nil {
		return *e.status, nil
	}
	return readStatus(e.pid)
}

// hidden reports whether a failed read only means that we cannot see the process.
func hidden(err error) bool { return errors.Is(err, ErrGone) || errors.Is(err, fs.ErrPermission) }

// readAll reads every row, for the rare caller that has no table.
func readAll() ([]Status, error) {
	return new(Table).Refresh()
}

// Refresh brings the table up to date, and returns the processes that are new
// to it, oldest first. On Linux it reads one small file if no process was
// created or ended.
func (t *Table) Refresh() (started []Status, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	activity := readActivity()
	same := activity != "" && activity == t.activity
	// A fork takes its pid a moment before it is listed, so one listing is not enough.
	if same && t.settled {
		return nil, nil
	}
	before := t.last
	if err := t.list(); err != nil {
		t.activity = ""
		return t.since(before), fmt.Errorf("list processes: %w", err)
	}
	t.activity, t.settled = activity, same
	return t.since(before), nil
}

func (t *Table) list() error {
	if t.rows == nil {
		t.rows = make(map[int]*row)
	}
	t.listings++
	var failed error
	err := listProcesses(func(e entry) {
		if err := t.update(e); err != nil && !hidden(err) {
			failed = err
		}
	})
	if err != nil {
		return err
	}
	t.order = slices.DeleteFunc(t.order, func(r *row) bool {
		if r.listing == t.listings {
			return false
		}
		if t.rows[r.PID] == r {
			delete(t.rows, r.PID)
		}
		t.children = nil
		return true
	})
	if t.children == nil {
		t.rereadOrphans()
	}
	return failed
}

func (t *Table) update(e entry) error {
	r := t.rows[e.pid]
	if r != nil && r.id == e.id && !r.young && e.status == nil {
		r.listing = t.listings
		return nil
	}
	s, err := e.read()
	switch {
	case err != nil:
		if r != nil && !hidden(err) {
			r.listing = t.listings // we may only be short of descriptors
		}
		return err
	case r != nil && r.Process == s.Process:
		if r.Parent != s.Parent {
			t.children = nil
		}
		r.Status, r.id, r.listing, r.young = s, e.id, t.listings, false
	default:
		t.last++
		r = &row{Status: s, mark: t.last, id: e.id, listing: t.listings, young: true}
		t.rows[e.pid], t.order, t.children = r, append(t.order, r), nil
	}
	return nil
}

// rereadOrphans learns the new parent of each process whose parent has gone.
func (t *Table) rereadOrphans() {
	for _, r := range t.order {
		if parent := t.rows[r.Parent]; r.Parent != 0 && (parent == nil || parent.Start > r.Start) {
			if s, err := r.Process.Status(); err == nil {
				r.Status = s
			}
		}
	}
}

// Since returns the rows that were added after a mark and are still there,
// oldest first, and the mark to pass next time. With it, several readers can
// each follow one table, whoever refreshes it.
func (t *Table) Since(mark Mark) ([]Status, Mark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.since(mark), t.last
}

func (t *Table) since(mark Mark) []Status {
	var found []Status
	for _, r := range slices.Backward(t.order) {
		if r.mark <= mark {
			break
		}
		found = append(found, r.Status)
	}
	slices.SortFunc(found, func(a, b Status) int { return ByAge(a.Process, b.Process) })
	return found
}

// Get returns the row of a pid.
func (t *Table) Get(pid int) (Status, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.rows[pid]; r != nil {
		return r.Status, true
	}
	return Status{}, false
}

// Family lists the living among roots and their descendants, parents first.
func (t *Table) Family(roots ...Process) []Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.children == nil {
		t.children = make(map[int][]*row)
		for _, r := range t.order {
			t.children[r.Parent] = append(t.children[r.Parent], r)
		}
	}
	var next []*row
	for _, p := range roots {
		if r := t.rows[p.PID]; r != nil && r.Process == p {
			next = append(next, r)
		}
	}
	var found []Status
	for seen := make(map[*row]bool); len(next) > 0; next = next[1:] {
		if r := next[0]; !seen[r] {
			seen[r] = true
			next = append(next, t.children[r.PID]...)
			if !r.Ended {
				found = append(found, r.Status)
			}
		}
	}
	return found
}
