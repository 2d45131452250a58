package store

import (
	"database/sql"
	"embed"
	"fmt"
)

//go:embed migrations/*.sql
var scripts embed.FS

// Each migration raises the format by one. A released one never changes.
var migrations = []struct {
	apply func(*sql.Tx) error
	// erases says that what it replaced must leave the file and its log too. It is then
	// applied again if the daemon dies before that is done.
	erases bool
}{
	{apply: script("0001_jobs.sql")},
	{apply: script("0002_evidence.sql")},
	{apply: script("0003_columns.sql")},
	{apply: maskCommands, erases: true},
}

func script(name string) func(*sql.Tx) error {
	return func(tx *sql.Tx) error {
		text, err := scripts.ReadFile("migrations/" + name)
		if err == nil {
			_, err = tx.Exec(string(text))
		}
		return err
	}
}

func formatVersion(db *sql.DB) (version int, err error) {
	err = db.QueryRow("PRAGMA user_version").Scan(&version)
	return version, err
}

func migrate(db *sql.DB) error {
	version, err := formatVersion(db)
	for next := max(version, 0); err == nil && next < len(migrations); next++ {
		m, done := migrations[next], fmt.Sprint("PRAGMA user_version = ", next+1)
		if m.erases {
			if err = transact(db, m.apply, ""); err == nil {
				_, err = db.Exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE); " + done)
			}
		} else {
			err = transact(db, m.apply, done)
		}
		if err != nil {
			return fmt.Errorf("migrate to format %d: %w", next+1, err)
		}
	}
	return err
}

func transact(db *sql.DB, apply func(*sql.Tx) error, last string) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	if err := apply(tx); err != nil {
		return err
	}
	if _, err := tx.Exec(last); err != nil {
		return err
	}
	return tx.Commit()
}
