package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

func evidenceStore(t *testing.T) *Store {
	s, err := Open(filepath.Join(t.TempDir(), "tollrun.db"), func(err error) { t.Error(err) })
	testutil.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func evidenceIDs(t *testing.T, s *Store, viewer Viewer) (ids []string) {
	t.Helper()
	testutil.Must(t, s.Evidence(viewer, time.Time{}, time.Now(), func(lines []verdict.Line) error {
		for _, line := range lines {
			if line.Denial != nil {
				ids = append(ids, line.Denial.ID)
			} else {
				ids = append(ids, line.Note.ID)
			}
		}
		return nil
	}))
	return ids
}

func TestEvidenceIsPagedAndKeptApart(t *testing.T) {
	s, at := evidenceStore(t), time.Now().Add(-time.Hour)
	var all []string
	// Many share one time, across the pages' edges.
	for i := range 2*pageSize + 1 {
		all = append(all, fmt.Sprint(i))
		_, err := s.AddDenial(verdict.Denial{ID: all[i], Time: at.Add(time.Duration(i / 70))})
		testutil.Must(t, err)
	}
	for _, origin := range []verdict.Origin{{UID: 1}, {Container: "c"}} {
		if added, err := s.AddDenial(verdict.Denial{ID: "0", Time: at.Add(time.Minute), Origin: origin}); !added || err != nil {
			t.Errorf("another's ID stood in the way: %v", err)
		}
	}
	if added, _ := s.AddDenial(verdict.Denial{ID: "0", Time: at.Add(time.Second)}); added {
		t.Error("a denial was replaced")
	}
	if got := evidenceIDs(t, s, Viewer{}); !slices.Equal(got, all) {
		t.Errorf("got %v", got)
	}

	testutil.Must(t, s.TrimEvidence(0, "", 1))
	if got := evidenceIDs(t, s, Viewer{All: true}); len(got) != 3 {
		t.Errorf("one user's bound touched the others: %v", got)
	}
	newest, err := s.NewestDenials(Viewer{UID: 1}, at, time.Now(), 5)
	if err != nil || len(newest) != 1 || newest[0].Denial.UID != 1 {
		t.Errorf("%+v, %v", newest, err)
	}
}

func TestAQueuedCallIsNotListedInEitherOrder(t *testing.T) {
	s, at := evidenceStore(t), time.Now().Add(-time.Hour)
	rewrite := func(id string, at time.Time) {
		_, err := s.PutNote(verdict.Note{ID: id, Kind: verdict.Unqueued, Time: at})
		testutil.Must(t, err)
	}
	rewrite("in order", at)
	for _, id := range []string{"in order", "spooled", "sent again"} {
		testutil.Must(t, s.Queued(verdict.Origin{}, id, at.Add(time.Second)))
	}
	rewrite("spooled", at)
	rewrite("sent again", at.Add(time.Minute))
	if got := evidenceIDs(t, s, Viewer{}); !slices.Equal(got, []string{"sent again"}) {
		t.Errorf("got %v", got)
	}
}
