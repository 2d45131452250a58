// Package store keeps jobs, learned sizes and evidence in SQLite.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/verdict"
)

// ErrNewer means that a later release wrote the store.
var ErrNewer = errors.New("is from a newer release of tollrun")

// maxReaders bounds the queries that run at once. Each has a page cache of its own.
const maxReaders = 4

// Store is safe for concurrent use.
type Store struct {
	db         *sql.DB // the one writer
	reader     *sql.DB // never waits for the writer, unless the store is in memory: close rows before the next query
	pastQuery  *sql.Stmt
	path       string
	warn       func(error)
	live       liveCopy
	handedOver atomic.Bool
	writeError atomic.Pointer[error]

	// Problem says what Open had to work around, if anything.
	Problem string
}

// Open opens or creates the store, and migrates it. Only a newer store is refused:
// a damaged one is set aside, and one that cannot be written gives way to memory.
// A row that cannot be read is passed over, and handed to warn.
func Open(path string, warn func(error)) (*Store, error) {
	s := &Store{path: path, warn: warn, live: liveCopy{jobs: map[string]job.Record{}}}
	err := s.openFile()
	if damaged(err) {
		kept := fmt.Sprintf("%s.damaged-%s", path, time.Now().UTC().Format("20060102T150405.000"))
		s.Problem = fmt.Sprintf("the store was damaged (%v); it is kept as %s, and a new one was started", err, kept)
		if err = s.setAside(kept); err == nil {
			err = s.openFile()
		}
	}
	if err == nil {
		return s, nil
	}
	if errors.Is(err, ErrNewer) {
		return nil, err
	}
	s.Problem = fmt.Sprintf("cannot use the store %s (%v); jobs are kept in memory only", path, err)
	return s, s.open(":memory:", "")
}

// Close writes everything into the main file.
// After a handover it leaves all as it is, because SQLite would remove the other daemon's log by its name.
func (s *Store) Close() error {
	if s.handedOver.Load() {
		return nil
	}
	s.flushCopy()
	return errors.Join(s.reader.Close(), s.db.Close())
}

func (s *Store) openFile() error {
	if _, err := os.Stat(s.damageMark()); err == nil {
		return errMarked
	}
	if _, err := os.Stat(s.path); err == nil {
		if err := s.refuseNewer(); err != nil {
			return err
		}
	}
	// SQLite gives its other files the mode of this one.
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	file.Close()
	// NORMAL survives any crash of ours. A power cut may lose the last commits, whose jobs died with it.
	return s.open(s.uri("_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=journal_size_limit(4194304)"), s.uri("_pragma=query_only(1)&_pragma=cache_size(-512)"))
}

func (s *Store) uri(query string) string {
	return (&url.URL{Scheme: "file", Path: s.path, RawQuery: "_pragma=busy_timeout(1000)&" + query}).String()
}

// refuseNewer reads through a connection that cannot write.
func (s *Store) refuseNewer() error {
	db, err := sql.Open("sqlite", s.uri("mode=ro"))
	if err != nil {
		return err
	}
	defer db.Close()
	found, err := formatVersion(db)
	if known := len(migrations); err == nil && found > known {
		return fmt.Errorf("%s %w (format %d, this release reads up to %d); upgrade tollrun, or move the file away", s.path, ErrNewer, found, known)
	}
	return err
}

// open uses the writer for queries too if readSource is empty.
func (s *Store) open(source, readSource string) error {
	db, err := sql.Open("sqlite", source)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1)
	s.db, s.reader = db, db
	if err = migrate(db); err == nil && readSource != "" {
		if s.reader, err = sql.Open("sqlite", readSource); err != nil {
			return errors.Join(err, db.Close())
		}
		s.reader.SetMaxOpenConns(maxReaders)
	}
	if err == nil {
		s.pastQuery, err = s.reader.Prepare(selectPast)
	}
	if err == nil {
		_, err = s.LiveJobs() // damage here would stop every recovery
	}
	if err != nil {
		s.Close()
	}
	return err
}

func scanAll[Row verdict.Line | verdict.Period](s *Store, rows *sql.Rows, err error, scan func() (Row, error)) ([]Row, error) {
	if err != nil {
		return nil, s.noteDamage(err)
	}
	defer rows.Close()
	var all []Row
	for rows.Next() {
		row, err := scan()
		if err != nil {
			return nil, s.noteDamage(err)
		}
		all = append(all, row)
	}
	return all, s.noteDamage(rows.Err())
}

var errMarked = errors.New("the last daemon found it malformed")

func damaged(err error) bool {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		primary := failure.Code() & 0xff
		return primary == codes.SQLITE_CORRUPT || primary == codes.SQLITE_NOTADB
	}
	return errors.Is(err, errMarked)
}

// noteDamage has the next Open set the file aside, if err shows damage that Open did not reach.
func (s *Store) noteDamage(err error) error {
	if damaged(err) && os.WriteFile(s.damageMark(), nil, 0o600) == nil {
		return fmt.Errorf("%w; the next daemon keeps %s aside and starts a new store", err, s.path)
	}
	return err
}

func (s *Store) damageMark() string { return s.path + "-is-damaged" }

func (s *Store) setAside(kept string) error {
	var errs []error
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Rename(s.path+suffix, kept+suffix); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(append(errs, os.RemoveAll(s.damageMark()))...)
}
