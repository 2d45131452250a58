//go:build linux

package bench

import (
	"database/sql"
	"os"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

const waiters, stored = 1000, 100_000

// withHistory copies the jobs of a released store until it holds that many, of 500
// commands and all of today. The daemon migrates it, so nothing here depends on today's tables.
func withHistory(b *testing.B, jobs int) *testutil.Env {
	e := oneSlot(b)
	stop := func() {
		if result := e.Run("daemon", "stop"); result.Code != 0 {
			b.Fatalf("%+v", result)
		}
	}
	stop()
	released, err := os.ReadFile("../../test/stored/testdata/d2bccb2/tollrun.db")
	testutil.Must(b, err)
	testutil.Must(b, os.WriteFile(e.Home.Store(), released, 0o600))
	db, err := sql.Open("sqlite", e.Home.Store())
	testutil.Must(b, err)
	_, err = db.Exec(`WITH RECURSIVE
			originals AS MATERIALIZED (SELECT * FROM jobs),
			copies (n) AS (SELECT count(*) + 1 FROM originals UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
		INSERT INTO jobs (id, uid, container, live, body)
		SELECT printf('%08x', n), uid, container, live, replace(replace(replace(replace(body,
			id, printf('%08x', n)),
			'"label":"', printf('"label":"%d ', n % 500)),
			'"command":["', printf('"command":["%d', n % 500)),
			substr(body, instr(body, '"created":"') + 11, 10), date('now', '-1 day'))
		FROM copies CROSS JOIN originals WHERE seq = 1 + n % (SELECT count(*) FROM originals)`, jobs)
	testutil.Must(b, err)
	testutil.Must(b, db.Close())
	e.Agent()
	stop() // so that the migration is no part of the next one's peak
	e.Agent()
	return e
}

// meanWhile repeats a trial until done. The mean, since a median would hide one start that waits for a whole listing.
func meanWhile(t trial, done <-chan struct{}) time.Duration {
	var sum time.Duration
	for n := time.Duration(1); ; n++ {
		sum += t()
		select {
		case <-done:
			return sum / n
		default:
		}
	}
}

func measureHistory(b *testing.B, e *testutil.Env) {
	start := runsTrue(e, wrapper(e, "build"))
	m := medians(3,
		func() time.Duration {
			done := make(chan struct{})
			time.AfterFunc(time.Second, func() { close(done) })
			return meanWhile(start, done)
		},
		func() time.Duration {
			done := make(chan struct{})
			go func() {
				defer close(done)
				if err := e.Command(e.Tollrun, "jobs", "--all", "--limit", "0", "--json").Run(); err != nil {
					b.Error(err)
				}
			}()
			return meanWhile(start, done)
		})
	heading("With 100,000 stored jobs")
	check(b, bound.StartWhileListing, m[1], m[0])
	bound.ListingMemory.Check(b, findDaemon(e).usage().peak, "")

	if report := testutil.JSON[struct{ Jobs int }](e, "report"); report.Jobs < stored*99/100 {
		b.Fatalf("the report covers only %d jobs", report.Jobs)
	}
	took := medians(5, process{argv: []string{e.Tollrun, "report"}, want: "jobs"}.in(e))[0]
	bound.Report.Check(b, took.Seconds(), bound.Time(took))
}

func BenchmarkCrowd(b *testing.B) {
	vacant, crowded := oneSlot(b), withHistory(b, stored)
	measureHistory(b, crowded)

	queue := newRelay(crowded, wrapper(crowded, "build")).enter(1 + waiters)
	testutil.Eventually(b, "the waiters", func() bool {
		reply, err := crowded.Client().Ask(protocol.Request{Op: protocol.OpStatus, Resource: "build"}, client.Patience)
		testutil.Must(b, err)
		return len(reply.Status.Resources[0].Waiters) == waiters
	})
	lists := func(args ...string) trial {
		return process{argv: append([]string{crowded.Tollrun}, args...), want: "head"}.in(crowded)
	}
	m := medians(*rounds/15, empty(crowded),
		lists("admission", "status"), lists("status"), lists("top"),
		lists("jobs"), lists("jobs", "--since", "1s"), lists("jobs", "--all"), lists("jobs", "--all", "--json"))
	heading("With 1,000 waiters too")
	for i, row := range []bound.Row{
		bound.CrowdStatus, bound.CrowdOverview, bound.CrowdTop,
		bound.CrowdJobs, bound.CrowdSince, bound.CrowdHistory, bound.CrowdJSON,
	} {
		check(b, row, m[1+i], m[0])
	}
	m = medians(*rounds/3, runsTrue(vacant, wrapper(vacant, "other")), runsTrue(crowded, wrapper(crowded, "other")))
	check(b, bound.CrowdStart, m[1], m[0])
	m = medians(*rounds/15, newRelay(vacant, wrapper(vacant, "build")).handOver, queue.handOver)
	check(b, bound.CrowdHandOver, m[1], m[0])
	bound.CrowdMemory.Check(b, findDaemon(crowded).usage().memory, "")
}
