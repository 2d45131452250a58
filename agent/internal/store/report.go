package store

import (
	"database/sql"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Usage is what a report needs of one job. It is read from an index, without the job's body.
type Usage struct {
	Row         int64 // for JobAt
	Created     time.Time
	Ran, Waited time.Duration
	WaitedFor   string
	Paused      bool
	Orphan      bool
	Outcome     protocol.Outcome
	Command     string
	PeakMemory  int64
}

// EachUsage hands over the completed jobs that were created since a time, oldest first. each must not use the store.
func (s *Store) EachUsage(viewer Viewer, since time.Time, each func(Usage)) error {
	rows, err := s.reader.Query(`SELECT seq, created, ran_ms, waited_ms, waited_for, pauses > 0, orphan, outcome, command, peak_memory
		FROM jobs INDEXED BY jobs_usage WHERE NOT live AND created >= ?3 AND command != ?4 AND `+viewer.condition()+" ORDER BY created",
		viewer.UID, viewer.Container, since.UnixMilli(), protocol.DoctorLabel)
	if err != nil {
		return s.noteDamage(err)
	}
	defer rows.Close()
	var u Usage
	var created, ran, waited int64
	var outcome string
	columns := []any{&u.Row, &created, &ran, &waited, &u.WaitedFor, &u.Paused, &u.Orphan, &outcome, &u.Command, &u.PeakMemory}
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return s.noteDamage(err)
		}
		u.Created, u.Outcome = time.UnixMilli(created), protocol.Outcome(outcome)
		u.Ran, u.Waited = time.Duration(ran)*time.Millisecond, time.Duration(waited)*time.Millisecond
		each(u)
	}
	return s.noteDamage(rows.Err())
}

// JobAt returns the job of a Usage, or nil if it has been pruned or cannot be read.
func (s *Store) JobAt(row int64) (*job.Record, error) {
	rows, err := s.reader.Query("SELECT created, seq, body FROM jobs WHERE seq = ?", row)
	records, err := s.readJobs(rows, err, &position{})
	if len(records) == 0 {
		return nil, err
	}
	return &records[0], err
}

// DenialsByRule counts the denials since a time.
func (s *Store) DenialsByRule(viewer Viewer, since time.Time) (map[string]int, error) {
	rows, err := s.reader.Query(`SELECT iif(json_valid(body), body ->> '$.denial.rule', NULL) AS rule, count(*)
		FROM evidence WHERE `+viewer.condition()+" AND kind = ?3 AND time >= ?4 GROUP BY rule",
		viewer.UID, viewer.Container, kindDenial, nanoseconds(since))
	if err != nil {
		return nil, s.noteDamage(err)
	}
	defer rows.Close()
	counts := map[string]int{}
	for rows.Next() {
		var rule sql.NullString
		var count int
		if err := rows.Scan(&rule, &count); err != nil {
			return nil, s.noteDamage(err)
		}
		counts[rule.String] += count
	}
	return counts, s.noteDamage(rows.Err())
}
