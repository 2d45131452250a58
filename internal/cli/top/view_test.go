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
		Worktree: "/src/api", Branch: "fix-login",
		Started: now.Add(-65 * time.Second), Deadline: now.Add(time.Hour - 65*time.Second),
		Memory: 300 << 20, MemoryLimit: 2 << 30, MemoryEnforced: true,
	}
	yielded := holder
	yielded.ID, yielded.Owner, yielded.Label, yielded.State = "bbbb2222", "ann", "", protocol.Yielded
	yielded.Command, yielded.MemoryLimit, yielded.Worktree = []string{"git", "gc"}, 0, ""
	paused := protocol.Job{
		ID: "dddd4444", Owner: "gemini:0123456789012345678901", Label: "./train", State: protocol.Running, Started: now, Memory: 1 << 30,
		Paused: true, WaitReason: "other jobs are growing",
	}
	waiter := protocol.Job{
		ID: "cccc3333", Owner: "codex:1", Label: "tsc", State: protocol.Queued,
		Created: now.Add(-3 * time.Second), MemoryExpected: 7 << 30, WaitReason: "no memory in the pool for 7GiB",
	}
	foreign := protocol.Job{Foreign: true, User: "bob", State: protocol.Queued, Created: now}
	return Snapshot{
		Time: now,
		Status: protocol.Status{
			Pool:      protocol.Pool{Size: 8 << 30, Used: 600 << 20, Expected: 4 << 30, LeftInTmpfs: 170 << 20},
			Machine:   protocol.Machine{Total: 16 << 30, Available: 9 << 30, Harnesses: 400 << 20, Other: 5 << 30},
			Resources: []protocol.Resource{{Name: "build", Capacity: 2, Holders: []protocol.Job{holder}, Waiters: []protocol.Job{waiter, foreign}}},
		},
		Sessions: []protocol.Session{
			{ID: "ssss1111", Harness: "claude-code", Worktree: "/src/api", Branch: "fix-login", Alive: true, Memory: 700 << 20, HarnessMemory: 400 << 20, Jobs: []string{holder.ID}},
			{ID: "ssss2222", Harness: "codex", Project: "/src/web", Memory: 20 << 20, Jobs: []string{"x"}},
		},
		Unslotted: []protocol.Job{yielded, paused},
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
	want := `tollrun  2 running (1 yielded), 1 paused, 2 queued                      12:30:00
pool  ██▒▒▒▒▒▒▒▒▒▒▒··············  600MiB of 8GiB used, 4GiB expected
      finished jobs left 170MiB of that in tmpfs, such as /dev/shm
rest  harnesses 400MiB, other programs 5GiB, 9GiB of 16GiB available

SESSION   OWNER                       MEMORY  HARNESS'S OWN  JOBS
ssss1111  claude… in api (fix-login)  700MiB  400MiB         1
ssss2222  codex in web                20MiB   it is gone     1

ID        OWNER                       MEMORY/LIMIT  TIME/LIMIT  COMMAND
build: 1 of 2 slots taken
aaaa1111  claude… in api (fix-login)  300MiB/2GiB   1m5s/1h     go test ./...
without a slot
bbbb2222  ann                         300MiB        1m5s/1h     yielded git gc
dddd4444  gemini:01234567890123…8901  1GiB          0s          paused ./train
  └ other jobs are growing
build waits: no memory in the pool for 7GiB
cccc3333  codex:1                     ~7GiB         3s          tsc
build waits
-         bob                         -             0s          (not yours)
yielded: it runs on in the background, and no caller waits for it

recent denials
12:30:00  proven        git log -Sx

↑↓ select   c cancel   f move to front   p pause   q quit`
	if diff := cmp.Diff(want, strings.Join(v.frame(80, 26), "\n")); diff != "" {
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
	s.Sessions[0].Branch, s.Pause = hostile, &protocol.Pause{By: hostile}
	v := view{snapshot: s, stale: errors.New(hostile)}
	if screen := strings.Join(v.frame(80, 24), "\n") + Text(s); strings.ContainsAny(screen, "\x1b\a\r") {
		t.Errorf("%q", screen)
	}
}

func typed(v *view, input string) (asked []string) {
	for _, k := range decodeKeys([]byte(input)) {
		if request := v.press(k); request.Op != "" {
			asked = append(asked, strings.TrimSpace(string(request.Op)+" "+request.ID))
		}
	}
	return asked
}

func TestKeysAskOnlyWhatWasMeant(t *testing.T) {
	for input, want := range map[string]string{
		"cy":                   "cancel aaaa1111",
		"jjcy":                 "cancel bbbb2222",
		"\x1b[B\x1bOB\x1b[Acy": "cancel aaaa1111",
		"jjjjjjcy":             "cancel cccc3333", // another user's job cannot be selected
		"p":                    "pause",
		"r":                    "resume",
		"cp":                   "",
		"f":                    "",
		"jjjjf":                "front cccc3333",
		"jcny":                 "",
		"jc\x1by":              "",
		"\x1b[?1;2cy":          "", // a terminal's own report ends in c
	} {
		if got := strings.Join(typed(&view{snapshot: busy()}, input), " "); got != want {
			t.Errorf("%q asked for %q, want %q", input, got, want)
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

func TestPortsShowHoweverLongTheCommandIs(t *testing.T) {
	server := protocol.Job{ID: "web", State: protocol.Running, Label: strings.Repeat("long ", 40), Ports: []int{3000, 9229}}
	rows := jobRows(Snapshot{Unslotted: []protocol.Job{server}}, 80)
	if got := rows[len(rows)-1].draw(80, func(style) style { return plain }); !strings.Contains(got, ":3000 :9229 long") {
		t.Errorf("got %q", got)
	}
}
