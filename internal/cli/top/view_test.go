package top

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/internal/protocol"
)

func busy() Snapshot {
	now := time.Date(2026, 1, 1, 12, 30, 0, 0, time.Local)
	holder := protocol.Job{
		ID: "aaaa1111", Owner: "claude-code:0123456789", Label: "agent: go test ./...", State: protocol.Running,
		Started: now.Add(-65 * time.Second), Deadline: now.Add(time.Hour - 65*time.Second),
		Memory: 300 << 20, MemoryLimit: 2 << 30, MemoryEnforced: true,
	}
	yielded := holder
	yielded.ID, yielded.Owner, yielded.Label, yielded.State = "bbbb2222", "ann", "", protocol.Yielded
	yielded.Command, yielded.MemoryEnforced = []string{"git", "gc"}, false
	waiter := protocol.Job{
		ID: "cccc3333", Owner: "codex:1", Label: "tsc", State: protocol.Queued,
		Created: now.Add(-3 * time.Second), MemoryExpected: 7 << 30, WaitReason: "no memory in the pool for 7GiB",
	}
	foreign := protocol.Job{Foreign: true, User: "bob", State: protocol.Queued, Created: now}
	return Snapshot{
		Time: now,
		Status: protocol.Status{
			Pool:      protocol.Pool{Size: 8 << 30, Used: 600 << 20, Expected: 4 << 30},
			Resources: []protocol.Resource{{Name: "build", Capacity: 2, Holders: []protocol.Job{holder}, Waiters: []protocol.Job{waiter, foreign}}},
		},
		Unslotted: []protocol.Job{yielded},
		Denials:   []Denial{{Time: now, Command: "git log -Sx", Verdict: "proven"}},
	}
}

func crowded() Snapshot {
	s := busy()
	for i := range 1000 {
		s.Resources[0].Waiters = append(s.Resources[0].Waiters, protocol.Job{ID: fmt.Sprint("w", i), State: protocol.Queued, Created: s.Time})
	}
	return s
}

func TestFrame(t *testing.T) {
	v := view{snapshot: busy()}
	want := `tollrun  1 running, 2 queued, 1 yielded                                 12:30:00
pool  ██▒▒▒▒▒▒▒▒▒▒▒··············  600MiB of 8GiB used, 4GiB expected

ID        OWNER             MEMORY/LIMIT  TIME/LIMIT  COMMAND
build: 1 running in 2 slots
aaaa1111  claude-code…6789  300MiB/2GiB   1m5s/1h     go test ./...
alive without a slot
bbbb2222  ann               300MiB/none   1m5s/1h     yielded git gc
build waits: no memory in the pool for 7GiB
cccc3333  codex:1           ~7GiB         3s          tsc
build waits
-         bob               -             0s          (not yours)

recent denials
12:30:00  proven        git log -Sx

↑↓ select   c cancel   q quit`
	if diff := cmp.Diff(want, strings.Join(v.frame(80, 17), "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestFrameFitsEveryTerminal(t *testing.T) {
	for _, s := range []Snapshot{{}, busy(), crowded()} {
		for _, width := range []int{1, 20, 80, 300} {
			for _, height := range []int{1, 2, 6, 7, 8, 24, 90} {
				lines := (&view{snapshot: s}).frame(width, height)
				if len(lines) != height || slices.ContainsFunc(lines, func(l string) bool { return utf8.RuneCountInString(l) > width }) {
					t.Fatalf("at %dx%d:\n%s", width, height, strings.Join(lines, "\n"))
				}
			}
		}
	}
}

func TestControlCharactersStayText(t *testing.T) {
	const hostile = "\x1b]0;x\a\r"
	s := busy()
	r := &s.Resources[0]
	r.Name, r.Holders[0].Label, r.Holders[0].Owner, r.Waiters[0].WaitReason, s.Denials[0].Command = hostile, hostile, hostile, hostile, hostile
	v := view{snapshot: s, stale: errors.New(hostile)}
	if screen := strings.Join(v.frame(80, 24), "\n") + Text(s); strings.ContainsAny(screen, "\x1b\a\r") {
		t.Errorf("%q", screen)
	}
}

func typed(v *view, input string) (cancelled []string) {
	for _, k := range decodeKeys([]byte(input)) {
		if id := v.press(k); id != "" {
			cancelled = append(cancelled, id)
		}
	}
	return cancelled
}

func TestKeysCancelOnlyWhatWasConfirmed(t *testing.T) {
	for input, want := range map[string]string{
		"cy":                   "aaaa1111",
		"jjcy":                 "bbbb2222",
		"\x1b[B\x1bOB\x1b[Acy": "aaaa1111",
		"jjjjjjcy":             "cccc3333", // another user's job cannot be selected
		"jcny":                 "",
		"jc\x1by":              "",
		"\x1b[?1;2cy":          "", // a terminal's own report ends in c
	} {
		if got := strings.Join(typed(&view{snapshot: busy()}, input), " "); got != want {
			t.Errorf("%q cancelled %q, want %q", input, got, want)
		}
	}
}

func TestQuestionEndsWithItsJob(t *testing.T) {
	v := &view{snapshot: busy()}
	typed(v, "c")
	s := busy()
	s.Resources[0].Holders = nil
	v.update(s, nil)
	if got := typed(v, "y"); got != nil {
		t.Errorf("cancelled %v in place of the job that was asked about", got)
	}
}

func TestSelectionStaysInSight(t *testing.T) {
	v := &view{snapshot: crowded()}
	for _, k := range strings.Repeat("j", 30) + strings.Repeat("k", 30) {
		typed(v, string(k))
		if screen := strings.Join(v.frame(80, 24), "\n"); !strings.Contains(screen, "\x1b[7m"+v.selected+" ") {
			t.Fatalf("%s is not on the screen:\n%s", v.selected, screen)
		}
	}
}
