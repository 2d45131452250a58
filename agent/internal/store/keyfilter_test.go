package store

import (
	"path/filepath"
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
