// Package spool keeps the records that were made while no daemon answered.
// Each has a file of its own, so writers need no lock and a reader never sees half of one.
package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Capacity is how many records wait at most. Beyond it the oldest are dropped and counted.
const Capacity = 1000

const (
	suffix = ".json"
	// tally grows by one byte for each dropped record, up to maxTally.
	tally    = "dropped"
	maxTally = 1 << 20
)

// Append prepares a record and stores it. A pass is not worth keeping.
func Append(layout home.Layout, record protocol.Record) error {
	if record.Kind == protocol.RecordPass {
		return nil
	}
	dir, record := layout.Spool(), blur(Prepare(record))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	draft := filepath.Join(dir, fmt.Sprintf("%020d-%s", time.Now().UnixNano(), newID()))
	if err := errors.Join(os.WriteFile(draft, body, 0o600), os.Rename(draft, draft+suffix)); err != nil {
		os.Remove(draft)
		return err
	}
	names, err := list(dir)
	for _, name := range names[:max(len(names)-Capacity, 0)] {
		if os.Remove(filepath.Join(dir, name)) == nil {
			err = errors.Join(err, countDrop(dir))
		}
	}
	return err
}

// list returns the records' files, and the drafts of writers that died, oldest first.
func list(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return name == tally }), err
}

func countDrop(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, tally), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() >= maxTally {
		return err
	}
	_, err = file.WriteString(".")
	return err
}

// Drain offers each record to take, oldest first, and removes those that were taken.
// Dropped and unreadable records are offered as faults.
func Drain(layout home.Layout, take func(protocol.Record) (taken bool, err error)) error {
	names, err := list(layout.Spool())
	if err != nil {
		return err
	}
	for _, name := range append(names, tally) {
		path := filepath.Join(layout.Spool(), name)
		record, found := read(path)
		if !found {
			continue
		}
		taken, err := take(record)
		if err != nil {
			return err
		}
		if !taken {
			continue
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func read(path string) (record protocol.Record, found bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return record, false
	}
	fault := func(reason string) protocol.Record {
		id := fmt.Sprintf("%s-%d", info.Name(), info.ModTime().UnixNano())
		return protocol.Record{ID: id, Kind: protocol.RecordFault, Rule: verdict.RuleLostRecords, Time: info.ModTime(), Reason: reason}
	}
	if info.Name() == tally {
		return fault(fmt.Sprintf("the spool was full while no daemon ran: %d older records were dropped", info.Size())), true
	}
	if !strings.HasSuffix(path, suffix) {
		return record, false
	}
	if info.Size() > protocol.MaxRequest {
		return fault("a spooled record is too large: " + info.Name()), true
	}
	body, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, false
	}
	if err := errors.Join(err, json.Unmarshal(body, &record)); err != nil {
		return fault("a spooled record cannot be read: " + err.Error()), true
	}
	return record, true
}
