//go:build linux

package bench

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	_ "modernc.org/sqlite"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// activity reads a process's resident bytes, and how often its threads have been woken.
func activity(b *testing.B, pid int) (resident, wakeUps uint64) {
	threads, err := procfs.AllThreads(pid)
	testutil.Must(b, err)
	for _, thread := range threads {
		status, err := thread.NewStatus()
		testutil.Must(b, err)
		resident, wakeUps = status.VmRSS, wakeUps+status.VoluntaryCtxtSwitches
	}
	return resident, wakeUps
}

func BenchmarkIdleAgent(b *testing.B) {
	e := oneSlot(b)
	guardedClone(e)
	medians(100, runsTrue(e, wrapper(e, "build")), hook(e, "PreToolUse", scan, `"deny"`))
	pid := e.Agent().PID
	time.Sleep(10 * time.Second)
	_, before := activity(b, pid)
	time.Sleep(20 * time.Second)
	resident, since := activity(b, pid)
	target(b, "idle daemon, after 100 jobs and 100 denials", fmt.Sprintf("%.1f MiB resident", float64(resident)/(1<<20)), "≤ 30 MiB", resident <= 30<<20)
	target(b, "idle daemon, wake-ups in 20 s", fmt.Sprint(since-before), "no polling", since == before)
}

// fillHistory copies one real job until the store holds that many.
func fillHistory(e *testutil.Env, jobs int) {
	runsTrue(e, wrapper(e, "build"))()
	if result := e.Run("agent", "stop"); result.Code != 0 {
		e.T.Fatalf("%+v", result)
	}
	db, err := sql.Open("sqlite", e.Home.Store())
	testutil.Must(e.T, err)
	_, err = db.Exec(`WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
		INSERT INTO jobs (id, uid, container, live, body)
		SELECT printf('%08x', n), uid, container, live, replace(body, id, printf('%08x', n)) FROM copies, (SELECT * FROM jobs LIMIT 1)`, jobs)
	testutil.Must(e.T, err)
	testutil.Must(e.T, db.Close())
	e.Agent()
}

func BenchmarkCrowd(b *testing.B) {
	const waiters, stored = 1000, 100_000
	vacant, crowded := oneSlot(b), oneSlot(b)
	fillHistory(crowded, stored)
	queue := newRelay(crowded, wrapper(crowded, "build")).enter(1 + waiters)
	testutil.Eventually(b, "the waiters", func() bool {
		reply, err := crowded.Client().Ask(protocol.Request{Op: protocol.OpStatus, Resource: "build"}, client.Patience)
		testutil.Must(b, err)
		return len(reply.Status.Resources[0].Waiters) == waiters
	})

	reports := [][]string{{"admission", "status"}, {"jobs"}, {"jobs", "--all"}, {"jobs", "--all", "--json"}}
	var trials []trial
	for _, args := range reports {
		trials = append(trials, process{argv: append([]string{crowded.Tollrun}, args...), want: "head"}.in(crowded))
	}
	row(fmt.Sprintf("with %d waiters and %d stored jobs:", waiters, stored), "", "")
	for i, took := range medians(*rounds/10, trials...) {
		if name := "  " + strings.Join(reports[i], " "); slices.Contains(reports[i], "--all") {
			row(name, ms(took), "")
		} else {
			target(b, name, ms(took), "≤ 100 ms", took <= 100*time.Millisecond)
		}
	}
	m := medians(*rounds/3, runsTrue(vacant, wrapper(vacant, "other")), runsTrue(crowded, wrapper(crowded, "other")))
	targetRatio(b, "  admission to another resource, against no crowd", m[1], m[0], 2)
	m = medians(*rounds/10, newRelay(vacant, wrapper(vacant, "build")).handOver, queue.handOver)
	targetRatio(b, "  slot handed to the next job, against no crowd", m[1], m[0], 2)
	resident, _ := activity(b, crowded.Agent().PID)
	row("  the daemon", fmt.Sprintf("%.1f MiB resident", float64(resident)/(1<<20)), "")
}
