package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Viewer limits a query to one user's rows in one container, unless All is set.
type Viewer struct {
	UID       int
	Container string
	All       bool
}

// condition selects the viewer's rows, given ?1 and ?2. It is spelled out so that SQLite can pick an index.
func (v Viewer) condition() string {
	if v.All {
		return "?1 = ?1 AND ?2 = ?2"
	}
	return "uid = ?1 AND container = ?2"
}

// jobsPage is how many jobs of a listing are in memory at once.
const jobsPage = 250

// SaveJob adds a job or replaces it.
func (s *Store) SaveJob(r job.Record) error {
	live := r.Life.State != protocol.Completed
	var ran time.Duration
	if !live {
		r.Run = job.Run{}
		if !r.Started.IsZero() {
			ran = r.Ended.Sub(r.Started)
		}
	}
	s.copyJob(r)
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = s.db.Exec(`INSERT INTO jobs
		(id, uid, container, created, live, body, ran_ms, waited_ms, waited_for, pauses, orphan, outcome, resource, repository, command, peak_memory)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
		ON CONFLICT (id) DO UPDATE SET
		(live, body, ran_ms, waited_ms, waited_for, pauses, orphan, outcome, resource, peak_memory) = (?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?16)`,
		r.ID, r.UID, r.Container, r.Created.UnixMilli(), live, string(body), ran.Milliseconds(), r.Waited.Milliseconds(), r.WaitedFor,
		r.Pauses, r.Orphan, string(r.Life.Outcome()), r.Resource, cmp.Or(r.Repository, r.ProjectRoot), r.Label, r.PeakMemory)
	err = s.noteDamage(err)
	s.writeError.Store(&err)
	return err
}

// WriteError says why the last job could not be saved, if it could not.
func (s *Store) WriteError() error {
	if last := s.writeError.Load(); last != nil {
		return *last
	}
	return nil
}

// DeleteJob drops a job that is not worth a place in the history.
func (s *Store) DeleteJob(id string) error {
	s.changeCopy(func(c *liveCopy) { delete(c.jobs, id) })
	_, err := s.db.Exec("DELETE FROM jobs WHERE id = ?", id)
	return s.noteDamage(err)
}

// LiveJobs returns the jobs that are not completed, oldest first.
func (s *Store) LiveJobs() ([]job.Record, error) {
	rows, err := s.reader.Query("SELECT created, seq, body FROM jobs WHERE live ORDER BY seq")
	return s.readJobs(rows, err, &position{})
}

// JobsWithPrefix returns a few of the completed jobs whose id begins with prefix.
func (s *Store) JobsWithPrefix(viewer Viewer, prefix string) ([]job.Record, error) {
	rows, err := s.reader.Query(`SELECT created, seq, body FROM jobs
		WHERE id >= ?1 AND id < ?1 || '~' AND NOT live AND (?2 OR uid = ?3 AND container = ?4) ORDER BY id LIMIT 5`,
		prefix, viewer.All, viewer.UID, viewer.Container)
	return s.readJobs(rows, err, &position{})
}

// CompletedJobs hands each the newest limit jobs that were created since a time, a page at a time, oldest first.
// No query stays open while each runs, so a slow client holds nothing up.
func (s *Store) CompletedJobs(viewer Viewer, since time.Time, limit int, each func([]job.Record) error) error {
	selection := " FROM jobs WHERE " + viewer.condition() + " AND NOT live AND (created, seq) > (?3, ?4) "
	last := position{time: max(since.UnixMilli(), -1), seq: math.MinInt64}
	err := s.reader.QueryRow("SELECT created, seq"+selection+"ORDER BY created DESC, seq DESC LIMIT 1 OFFSET ?5",
		viewer.UID, viewer.Container, last.time, last.seq, limit).Scan(&last.time, &last.seq)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return s.noteDamage(err)
	}
	for ; limit > 0; limit -= jobsPage {
		before := last
		rows, err := s.reader.Query("SELECT created, seq, body"+selection+"ORDER BY created, seq LIMIT ?5",
			viewer.UID, viewer.Container, last.time, last.seq, min(limit, jobsPage))
		records, err := s.readJobs(rows, err, &last)
		if err != nil || last == before {
			return err
		}
		if err := each(records); err != nil {
			return err
		}
	}
	return nil
}

// readJobs passes over a row that it cannot decode, so that one does not hide the rest.
func (s *Store) readJobs(rows *sql.Rows, err error, last *position) ([]job.Record, error) {
	if err != nil {
		return nil, s.noteDamage(err)
	}
	defer rows.Close()
	var records []job.Record
	for rows.Next() {
		var body sql.RawBytes
		if err := rows.Scan(&last.time, &last.seq, &body); err != nil {
			return nil, s.noteDamage(err)
		}
		var r job.Record
		if err := json.Unmarshal(body, &r); err != nil {
			s.warn(fmt.Errorf("job row %d: %w", last.seq, err))
			continue
		}
		records = append(records, r)
	}
	return records, s.noteDamage(rows.Err())
}

// PruneJobs drops the completed jobs beyond the newest keep, and what was learned too long ago.
func (s *Store) PruneJobs(keep int, now time.Time) error {
	_, jobs := s.db.Exec("DELETE FROM jobs WHERE NOT live AND seq <= (SELECT max(seq) FROM jobs) - ?", keep)
	_, sizes := s.db.Exec("DELETE FROM sizes WHERE learned < ?", now.Add(-pastLifetime).Unix())
	return s.noteDamage(errors.Join(jobs, sizes))
}
