package store

import (
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
)

func TestWhatWasLearnedIsFoundAtOnceAndAfterARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tollrun.db")
	open := func() *Store {
		s, err := Open(path, func(err error) { t.Error(err) })
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	work := job.Work{Repository: "/repo/.git", Dir: "/repo", Form: "test", Family: "npm"}
	relative := work
	relative.Form = "test --watch=false"

	s := open()
	past, err := s.Past(work)
	if err != nil || past.History.Size != 0 || past.Key != work.Key() || past.FamilyKey != work.FamilyKey() {
		t.Fatalf("with no past: %+v, %v", past, err)
	}
	past.History.Size = 100
	if err := s.SavePast(past, time.Now()); err != nil {
		t.Fatal(err)
	}
	for _, when := range []string{"at once", "after a restart"} {
		for _, w := range []job.Work{work, relative} {
			if past, err := s.Past(w); err != nil || past.History.Size != 100 {
				t.Errorf("%s, %q has %+v, %v", when, w.Form, past, err)
			}
		}
		s.Close()
		s = open()
	}
	s.Close()
}

// BenchmarkNoPast is what a hook waits for when its command has never run.
func BenchmarkNoPast(b *testing.B) {
	s, err := Open(filepath.Join(b.TempDir(), "tollrun.db"), func(err error) { b.Error(err) })
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for i := range 5000 {
		if err := s.SavePast(job.Past{Key: job.Work{Form: strconv.Itoa(i)}.Key()}, time.Now()); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		if _, err := s.Past(job.Work{Form: "new", Family: "new too"}); err != nil {
			b.Fatal(err)
		}
	}
}
