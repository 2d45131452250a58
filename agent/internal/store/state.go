package store

import (
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/tollrun/tollrun/agent/internal/session"
)

// stateName is the row that holds the State.
const stateName = "daemon"

// SaveState replaces what the next daemon finds besides the jobs.
func (s *Store) SaveState(state session.State) error {
	s.changeCopy(func(c *liveCopy) { c.state = state })
	body, err := json.Marshal(state)
	if err == nil {
		_, err = s.db.Exec("INSERT OR REPLACE INTO state VALUES (?, ?)", stateName, string(body))
	}
	return s.noteDamage(err)
}

// State returns what the last daemon saved.
func (s *Store) State() (state session.State, err error) {
	var body []byte
	if err = s.reader.QueryRow("SELECT body FROM state WHERE name = ?", stateName).Scan(&body); errors.Is(err, sql.ErrNoRows) {
		return state, nil
	} else if err != nil {
		return state, s.noteDamage(err)
	}
	return state, json.Unmarshal(body, &state)
}
