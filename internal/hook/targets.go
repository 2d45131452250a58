package hook

import (
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/home"
)

// targetPatience bounds all searches of one call, so that the rest of its text is still judged in time.
const targetPatience = TimeLimit - time.Second

// A targetSearch finds what the kills in one text would hit, each of them once.
type targetSearch struct {
	layout   home.Layout
	deadline time.Time
	found    map[string][]classifier.Target
	late     bool // some may have been missed
}

func (t *targetSearch) find(search []string) []classifier.Target {
	if t.found == nil {
		t.found, t.deadline = map[string][]classifier.Target{}, time.Now().Add(targetPatience)
	}
	key := strings.Join(search, "\x00")
	if _, known := t.found[key]; !known {
		t.found[key] = findTargets(t.layout, search, t.deadline)
		t.late = time.Now().After(t.deadline)
	}
	return t.found[key]
}
