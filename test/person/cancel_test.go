//go:build linux

package person

import (
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestCancelByOwnerStartsNoneOfItsWaiters(t *testing.T) {
	t.Parallel()
	e := oneSlot(t)
	holder, waiter, others := detach(e, "ann", "sleep 300"), detach(e, "ann", "sleep 301"), detach(e, "anna", "sleep 302")

	ended := testutil.JSON[[]protocol.Job](e, "job", "cancel", "--owner", "ann")
	if len(ended) != 2 || ended[0].ID != holder || ended[1].ID != waiter {
		t.Fatalf("cancelled %+v", ended)
	}
	if ended[0].Outcome != protocol.Cancelled || ended[1].Outcome != protocol.Cancelled || !ended[1].Started.IsZero() {
		t.Errorf("cancelled %+v", ended)
	}
	if job := awaitStart(e, "sleep 302"); job.ID != others {
		t.Errorf("%+v runs", job)
	}
	expect(t, e.Run("job", "cancel", "--owner", "ann"), 1, `has the owner "ann"`)
}

func TestCancelGoesOnPastAnUnknownID(t *testing.T) {
	t.Parallel()
	e := oneSlot(t)
	first, second := detach(e, "ann", "sleep 300"), detach(e, "ann", "sleep 301")
	expect(t, e.Run("job", "cancel", first, "no-such", second, first), 1, first, second, "cancelled 143", `no job "no-such"`)
	if live := testutil.JSON[[]protocol.Job](e, "jobs"); len(live) != 0 {
		t.Errorf("still live: %+v", live)
	}
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	for line, want := range map[string]string{
		"job cancel":                       "takes job ids",
		"job cancel k3f --owner ann":       "takes job ids",
		"job cancel --owner a --session b": "takes job ids",
		"job keep":                         "one or more job ids",
		"jobs --since soon":                "not a duration",
		"pause --for 0s":                   "longer than zero",
		"report --since 0s":                "longer than zero",
		"run":                              "no command",
		"run --cores 0 -- true":            "at least 1",
		"clean now":                        "takes no argument",
	} {
		expect(t, e.Bash("tollrun "+line), protocol.ExitUsage, want)
	}
}
