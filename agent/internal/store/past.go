package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
)

// pastLifetime is how long what was learned is trusted after its command last ran.
const pastLifetime = 90 * 24 * time.Hour

// Past returns what earlier runs taught about a piece of work. A command that
// has not run yet gets its family's size.
func (s *Store) Past(work job.Work) (job.Past, error) {
	key, family := work.Key(), work.FamilyKey()
	var found, body string
	var past job.Past
	err := s.pastQuery.QueryRow(key, family).Scan(&found, &past.History.Size, &body)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	} else if err == nil && body != "" {
		err = json.Unmarshal([]byte(body), &past)
	}
	if h := past.History; found != key {
		// A relative's runs are a first estimate. They prove nothing about this command.
		past = job.Past{History: queue.History{Size: h.Size, Duration: h.Duration, Cores: h.Cores}, Killed: past.Killed, Borrowed: found != ""}
	}
	past.Key, past.FamilyKey = key, family
	return past, s.noteDamage(err)
}

// selectPast is prepared once, because a hook waits for it.
const selectPast = `SELECT command, bytes, past FROM sizes WHERE command IN (?1, ?2) ORDER BY command != ?1 LIMIT 1`

// SavePast remembers what a run taught, for the command and for its family.
func (s *Store) SavePast(past job.Past, now time.Time) error {
	body, err := json.Marshal(job.Past{History: past.History, Borrowed: past.Borrowed, Killed: past.Killed, HalveCores: past.HalveCores})
	for _, key := range []string{past.Key, past.FamilyKey} {
		if key != "" && err == nil {
			_, err = s.db.Exec("INSERT OR REPLACE INTO sizes VALUES (?, ?, ?, ?)", key, past.History.Size, now.Unix(), string(body))
		}
	}
	return s.noteDamage(err)
}
