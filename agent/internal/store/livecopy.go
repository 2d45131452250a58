package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tollrun/tollrun/agent/internal/clock"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/protocol"
)

// The jobs that run are kept in a small file too, so that they keep their owner
// and their deadline when the database is damaged or deleted.

// copyDelay gathers changes into one write. What a client is told of is appended at once.
const copyDelay = 250 * time.Millisecond

// Live is what a daemon needs to take over from another.
type Live struct {
	Jobs  []job.Record  `json:"jobs"`
	State session.State `json:"state"`
}

type liveCopy struct {
	mu    sync.Mutex
	jobs  map[string]job.Record
	state session.State
	due   *time.Timer // nil while the file is current
}

func (s *Store) copyPath() string     { return s.path + "-live.json" }
func (s *Store) handoverPath() string { return s.path + "-handover.json" }

// changeCopy has the file written soon after change has run.
func (s *Store) changeCopy(change func(*liveCopy)) {
	c := &s.live
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c)
	if c.due == nil {
		c.due = time.AfterFunc(copyDelay, s.flushCopy)
	}
}

func (s *Store) copyJob(r job.Record) {
	s.changeCopy(func(c *liveCopy) {
		// A waiter's wrapper submits it again, but a detached one has given its caller the id.
		if r.Life.State == protocol.Completed || r.Run.Tree == "" && r.Log == "" {
			delete(c.jobs, r.ID)
			return
		}
		c.jobs[r.ID] = r
		if (!r.Life.Unwrapped || r.Kind == protocol.Admitted || r.Kept) && !s.handedOver.Load() {
			_ = appendJob(s.copyPath(), r) // on a full disk the store itself tells
		}
	})
}

// appendJob costs an admission far less than a new file would.
func appendJob(path string, r job.Record) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(Live{Jobs: []job.Record{r}}), file.Close())
}

// readLive reads a file's first value and the jobs appended since, of which a crash may have cut the last.
func readLive(body []byte) (live Live, err error) {
	values := json.NewDecoder(bytes.NewReader(body))
	if err := values.Decode(&live); err != nil {
		return Live{}, err
	}
	for later := (Live{}); values.Decode(&later) == nil; later = (Live{}) {
		for _, r := range later.Jobs {
			live.Jobs = append(slices.DeleteFunc(live.Jobs, func(old job.Record) bool { return old.ID == r.ID }), r)
		}
	}
	return live, nil
}

// resume corrects stored times for any jump of the wall clock since.
func (l *Live) resume() {
	for i := range l.Jobs {
		r := &l.Jobs[i]
		clock.Resume(r.Run.Clock, r.Times()...)
		r.Run.Clock = clock.Now()
	}
	clock.Resume(l.State.Clock, l.State.Times()...)
	l.State.Clock = clock.Now()
}

func (s *Store) flushCopy() {
	c := &s.live
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.due == nil || s.handedOver.Load() {
		return
	}
	c.due.Stop()
	c.due = nil
	if len(c.jobs) == 0 && len(c.state.Sessions) == 0 {
		os.Remove(s.copyPath())
		return
	}
	_ = c.write(s.copyPath()) // on a full disk the store itself tells
}

// write needs mu.
func (c *liveCopy) write(path string) error {
	body, err := json.Marshal(Live{Jobs: slices.Collect(maps.Values(c.jobs)), State: c.state})
	if err == nil {
		err = os.WriteFile(path+".new", body, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// HandOver leaves what is live for a daemon with another store, and returns the file, which that daemon removes.
func (s *Store) HandOver() (path string, err error) {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	err = s.live.write(s.handoverPath())
	// The files at our paths are the other daemon's now.
	s.handedOver.Store(err == nil)
	return s.handoverPath(), err
}

// TakeHandover adds to the store what another daemon has handed over, and returns it.
func (s *Store) TakeHandover() (Live, error) { return s.take(s.handoverPath()) }

// Recover returns what the last daemon left: the store's live jobs and state, and whatever only a file still has.
func (s *Store) Recover() (live Live, err error) {
	copied, copyErr := s.take(s.copyPath())
	handed, handErr := s.TakeHandover()
	var jobsErr, stateErr error
	live.Jobs, jobsErr = s.LiveJobs()
	live.State, stateErr = s.State()
	live.resume()
	if len(live.State.Sessions) == 0 {
		live.State.Sessions = copied.State.Sessions
	}
	live.State.Sessions = append(live.State.Sessions, handed.State.Sessions...)
	for _, r := range live.Jobs {
		s.copyJob(r)
	}
	s.changeCopy(func(c *liveCopy) { c.state = live.State })
	return live, errors.Join(copyErr, handErr, jobsErr, stateErr)
}

// take stores the jobs of a file that the store does not know, and returns those.
func (s *Store) take(path string) (live Live, err error) {
	body, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return live, nil
	}
	if path == s.handoverPath() { // the copy is soon written anew
		defer os.Remove(path)
	}
	if err == nil {
		live, err = readLive(body)
	}
	if err != nil {
		return Live{}, errors.Join(fmt.Errorf("%s: %w", path, err), os.Remove(path))
	}
	live.resume()
	live.Jobs = slices.DeleteFunc(live.Jobs, func(r job.Record) bool {
		return s.reader.QueryRow("SELECT 1 FROM jobs WHERE id = ?", r.ID).Scan(new(int)) == nil
	})
	slices.SortFunc(live.Jobs, func(a, b job.Record) int { return a.Created.Compare(b.Created) })
	for _, r := range live.Jobs {
		err = errors.Join(err, s.SaveJob(r))
	}
	return live, err
}
