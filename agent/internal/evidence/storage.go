package evidence

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/internal/verdict"
)

// maxUnsaved bounds the denials, and the periods, that wait for a store that cannot be written.
const maxUnsaved = 1000

// storage writes evidence to the store. The denials and periods that it cannot write, as
// on a full disk, stay in memory: audits show them from there, and retry writes them later.
type storage struct {
	store *store.Store
	log   *slog.Logger

	mu      sync.Mutex
	denials map[recordKey]verdict.Denial
	periods map[int64]verdict.Period // by their start
	failure error                    // of the latest write
	lost    time.Time                // when a record last had to be dropped
}

type recordKey struct {
	user tracing.User
	id   string
}

func keyOf(d verdict.Denial) recordKey { return recordKey{userOf(d.Origin), d.ID} }

// addDenial reports false if the denial was known: a record may come both by socket and by spool.
func (s *storage) addDenial(d verdict.Denial) (added bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.denials[keyOf(d)]; known {
		return false
	}
	added, err := s.store.AddDenial(d)
	if s.failed(err) {
		s.keepDenial(d)
	}
	return added || err != nil
}

func (s *storage) updateDenial(d verdict.Denial) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.denials, keyOf(d))
	if s.failed(s.store.SaveDenial(d)) {
		s.keepDenial(d)
	}
}

func (s *storage) keepDenial(d verdict.Denial) {
	if len(s.denials) < maxUnsaved {
		s.denials[keyOf(d)] = d
	} else {
		s.lost = now()
	}
}

// savePeriod may drop a period, since that can only turn a proof into a gap.
func (s *storage) savePeriod(p verdict.Period) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.periods, p.From.UnixNano())
	if s.failed(s.store.SavePeriod(p)) && len(s.periods) < maxUnsaved {
		s.periods[p.From.UnixNano()] = p
	}
}

// retry writes what is waiting, as far as the store takes it.
func (s *storage) retry() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, d := range s.denials {
		if s.failed(s.store.SaveDenial(d)) {
			return
		}
		delete(s.denials, key)
	}
	for key, p := range s.periods {
		if s.failed(s.store.SavePeriod(p)) {
			return
		}
		delete(s.periods, key)
	}
}

// failed logs only the first of a run of errors. It needs mu.
func (s *storage) failed(err error) bool {
	if err != nil && s.failure == nil {
		s.log.Warn("cannot store evidence, and keeps it in memory", "error", err)
	}
	s.failure = err
	return err != nil
}

// check tries a write, so that an audit knows whether the store can be believed.
func (s *storage) check(user tracing.User) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed(s.store.Queued(verdict.Origin{UID: user.UID, Container: user.Container}, "audit", now()))
}

// unsavedDenials returns a copy of those that wait, and why they do.
func (s *storage) unsavedDenials() (map[recordKey]verdict.Denial, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.denials), s.failure
}

// doubts say why records since a time may be missing altogether.
func (s *storage) doubts(since time.Time) (doubts []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		doubts = append(doubts, "the store cannot be written, so what an earlier daemon saw may be missing: "+s.failure.Error())
	}
	if s.lost.After(since) {
		doubts = append(doubts, "denials were dropped while the store could not be written")
	}
	return doubts
}

// periodsSince returns those that ended at or after since, saved or not, oldest first.
func (s *storage) periodsSince(since time.Time) ([]verdict.Period, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	periods, err := s.store.Periods(since)
	periods = slices.DeleteFunc(periods, func(p verdict.Period) bool {
		_, newer := s.periods[p.From.UnixNano()]
		return newer
	})
	periods = slices.AppendSeq(periods, maps.Values(s.periods))
	slices.SortFunc(periods, func(a, b verdict.Period) int { return a.From.Compare(b.From) })
	return periods, err
}
