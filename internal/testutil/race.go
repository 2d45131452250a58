package testutil

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// raceReport begins the name of each file in which a daemon built with -race reports.
const raceReport = "race"

// failOnRace looks in the daemon's log too: that is its stderr, where a daemon without GORACE reports.
func failOnRace(t testing.TB, root, log string) {
	reports, _ := filepath.Glob(filepath.Join(root, raceReport+".*"))
	for _, path := range append(reports, log) {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("WARNING: DATA RACE")) {
			t.Errorf("the daemon has a data race:\n%s", text)
		}
	}
}
