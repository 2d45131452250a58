package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/verdict"
)

// The kinds of evidence beside those of notes. A queued row only keeps a late
// record of its call's rewrite from being listed.
const (
	kindDenial = "denial"
	kindQueued = "queued"
)

// pageSize is how many records are in memory at once, and so how long others wait for the connection.
const pageSize = 100

// AddDenial stores a denial, and reports false if it was there already.
func (s *Store) AddDenial(d verdict.Denial) (added bool, err error) {
	return s.putEvidence(d.Origin, d.ID, kindDenial, d.Time, verdict.Line{Denial: &d})
}

// UpdateDenial stores what was since observed about a denial.
func (s *Store) UpdateDenial(d verdict.Denial) error {
	body, err := json.Marshal(verdict.Line{Denial: &d})
	if err == nil {
		_, err = s.db.Exec("UPDATE evidence SET body = ? WHERE uid = ? AND container = ? AND id = ? AND kind = ?",
			string(body), d.UID, d.Container, d.ID, kindDenial)
	}
	return s.noteDamage(err)
}

// SaveDenial is UpdateDenial for a denial that may not be stored yet.
func (s *Store) SaveDenial(d verdict.Denial) error {
	if added, err := s.AddDenial(d); added || err != nil {
		return err
	}
	return s.UpdateDenial(d)
}

// PutNote stores a note in place of an older one with its ID, and reports whether it did.
func (s *Store) PutNote(n verdict.Note) (stored bool, err error) {
	return s.putEvidence(n.Origin, n.ID, string(n.Kind), n.Time, verdict.Line{Note: &n})
}

// Queued withdraws the note with that ID, also one from before now that is yet to arrive.
func (s *Store) Queued(origin verdict.Origin, id string, now time.Time) error {
	_, err := s.putEvidence(origin, id, kindQueued, now, verdict.Line{})
	return err
}

func (s *Store) putEvidence(origin verdict.Origin, id, kind string, at time.Time, line verdict.Line) (bool, error) {
	body, err := json.Marshal(line)
	if err != nil {
		return false, err
	}
	result, err := s.db.Exec(`INSERT INTO evidence (uid, container, id, kind, time, body) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (uid, container, id) DO UPDATE SET kind = excluded.kind, time = excluded.time, body = excluded.body
		WHERE excluded.time > time AND kind != ?`,
		origin.UID, origin.Container, id, kind, at.UnixNano(), string(body), kindDenial)
	if err != nil {
		return false, s.noteDamage(err)
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}

const selectEvidence = `SELECT time, seq, body FROM evidence WHERE (?1 OR uid = ?2 AND container = ?3) AND time <= ?4 `

// Evidence hands the denials and notes of a span of time to each, a page at a time, oldest first.
func (s *Store) Evidence(viewer Viewer, since, until time.Time, each func([]verdict.Line) error) error {
	for last := (position{time: nanoseconds(since)}); ; {
		lines, err := s.lines(&last, selectEvidence+"AND (time, seq) > (?5, ?6) AND kind != ?7 ORDER BY time, seq LIMIT ?8",
			viewer, until, last.time, last.seq, kindQueued, pageSize)
		if err != nil || len(lines) == 0 {
			return err
		}
		if err := each(lines); err != nil {
			return err
		}
	}
}

// NewestDenials returns the last denials of a span of time, a page at most, oldest first.
func (s *Store) NewestDenials(viewer Viewer, since, until time.Time, limit int) ([]verdict.Line, error) {
	lines, err := s.lines(&position{}, selectEvidence+"AND time >= ?5 AND seq > ?6 AND kind = ?7 ORDER BY time DESC LIMIT ?8",
		viewer, until, nanoseconds(since), 0, kindDenial, min(limit, pageSize))
	slices.Reverse(lines)
	return lines, err
}

type position struct{ time, seq int64 }

func (s *Store) lines(last *position, query string, viewer Viewer, until time.Time, from, seq int64, kind string, limit int) ([]verdict.Line, error) {
	rows, err := s.reader.Query(query, viewer.All, viewer.UID, viewer.Container, until.UnixNano(), from, seq, kind, limit)
	return scanAll(s, rows, err, func() (line verdict.Line, err error) {
		var body []byte
		if err := rows.Scan(&last.time, &last.seq, &body); err != nil {
			return line, err
		}
		if err := json.Unmarshal(body, &line); err != nil {
			return line, fmt.Errorf("evidence record %d in %s: %w", last.seq, s.path, err)
		}
		return line, nil
	})
}

// SavePeriod adds a period, or extends the one that began at the same time.
func (s *Store) SavePeriod(p verdict.Period) error {
	_, err := s.db.Exec("INSERT OR REPLACE INTO periods VALUES (?, ?, ?, ?)", p.From.UnixNano(), p.To.UnixNano(), string(p.Observer), int64(p.Lost))
	return s.noteDamage(err)
}

// Periods returns those that ended at or after since, oldest first.
func (s *Store) Periods(since time.Time) ([]verdict.Period, error) {
	rows, err := s.reader.Query("SELECT began, ended, observer, lost FROM periods WHERE ended >= ? ORDER BY began", nanoseconds(since))
	return scanAll(s, rows, err, func() (p verdict.Period, err error) {
		var from, to int64
		err = rows.Scan(&from, &to, &p.Observer, &p.Lost)
		p.From, p.To = time.Unix(0, from), time.Unix(0, to)
		return p, err
	})
}

// ExpireEvidence drops what is older than a time.
func (s *Store) ExpireEvidence(before time.Time) error {
	_, records := s.db.Exec("DELETE FROM evidence WHERE time < ?", nanoseconds(before))
	_, periods := s.db.Exec("DELETE FROM periods WHERE ended < ?", nanoseconds(before))
	return s.noteDamage(errors.Join(records, periods))
}

// TrimEvidence keeps only a user's newest records of each kind.
func (s *Store) TrimEvidence(uid int, container string, keep int) error {
	var errs []error
	for _, kind := range []verdict.NoteKind{kindDenial, kindQueued, verdict.Fault, verdict.Override, verdict.Refusal, verdict.Unqueued, verdict.Git} {
		_, err := s.db.Exec(`DELETE FROM evidence WHERE seq IN
			(SELECT seq FROM evidence WHERE uid = ? AND container = ? AND kind = ? ORDER BY time DESC LIMIT -1 OFFSET ?)`,
			uid, container, string(kind), keep)
		errs = append(errs, err)
	}
	return s.noteDamage(errors.Join(errs...))
}

// nanoseconds takes a time before 1970, for which UnixNano may overflow, as 1970.
func nanoseconds(t time.Time) int64 {
	if t.Unix() < 0 {
		return 0
	}
	return t.UnixNano()
}
