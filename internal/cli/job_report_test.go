package cli

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

func TestEveryViewOfAServiceHasItsPorts(t *testing.T) {
	job := protocol.Job{ID: "web", Kind: protocol.Service, State: protocol.Yielded, Label: strings.Repeat("long ", 40), Ports: []int{80, 443, 3000, 5432, 9229}}
	var status, list, show strings.Builder
	if err := errors.Join(printOverview(&status, overview{Jobs: []protocol.Job{job}}), printJobs(&list, []protocol.Job{job}), printJob(&show, job)); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{status.String(): "[:80 :443 :3000 +2]", list.String(): "[:80 :443 :3000 +2]", show.String(): " 80 443 3000 5432 9229\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestShowGivesTheFiguresOfADecision(t *testing.T) {
	const gib = 1 << 30
	var out strings.Builder
	err := printJob(&out, protocol.Job{Swapped: 6 * gib, Decisions: []protocol.Decision{{
		Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local), Action: "frozen", Memory: 2 * gib, Claim: 3 * gib, Capacity: 8 * gib, Free: gib, FreeSwap: 4 * gib,
	}}})
	want := "swapped 6GiB decisions 2026-01-02 03:04:05.000 frozen at 2GiB, expected to need 3GiB; 1GiB free of the 8GiB for all jobs, and 4GiB of swap"
	if got := strings.Join(strings.Fields(out.String()), " "); err != nil || !strings.Contains(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestStatusNamesOnlyChecksThatHaveRunForOverAnHour(t *testing.T) {
	ran := func(id string, kind protocol.Kind, d time.Duration) protocol.Job {
		return protocol.Job{ID: id, Kind: kind, Label: "make", Started: time.Now().Add(-d)}
	}
	jobs := []protocol.Job{ran("young", protocol.Admitted, 50*time.Minute), ran("server", protocol.Service, 9*time.Hour), {ID: "waiter", Kind: protocol.Admitted}}
	if got := describeLongChecks(jobs); got != "" {
		t.Errorf("got %q, want no check named", got)
	}
	var out strings.Builder
	err := printOverview(&out, overview{Jobs: append(jobs, ran("old", protocol.Admitted, 61*time.Minute), ran("oldest", protocol.Admitted, 2*time.Hour))})
	if err != nil || !strings.Contains(out.String(), "job oldest (make) has run for 2h") || !strings.Contains(out.String(), "and 1 more") {
		t.Errorf("got %v:\n%s", err, &out)
	}
}
