//go:build linux

package jobs

import (
	"bufio"
	"bytes"
	"database/sql"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func daemonProcess(e *testutil.Env) cgroup.Process {
	e.T.Helper()
	agent, err := cgroup.FindProcess(e.Agent().PID)
	testutil.Must(e.T, err)
	return agent
}

func dial(e *testutil.Env) *protocol.Conn {
	e.T.Helper()
	conn, err := e.Client().Dial()
	testutil.Must(e.T, err)
	e.T.Cleanup(func() { conn.Close() })
	return conn
}

func expectRefusal(t *testing.T, err error, want protocol.Code) {
	t.Helper()
	if refusal, ok := errors.AsType[*protocol.Error](err); !ok || refusal.Code != want {
		t.Errorf("got %v, want a refusal as %s", err, want)
	}
}

func execSQL(e *testutil.Env, statement string) {
	e.T.Helper()
	db, err := sql.Open("sqlite", e.Home.Store())
	testutil.Must(e.T, err)
	defer db.Close()
	_, err = db.Exec(statement)
	testutil.Must(e.T, err)
}

func TestStopNamesLiveJobsAndRefusesUnlessForced(t *testing.T) {
	e := newEnv(t)
	running, job := hold(e, "running", protocol.Running)
	waiting, _ := hold(e, "waiting", protocol.Queued)
	expect(t, e.Run("daemon", "stop"), 1, job.ID, "waiting", "--force")
	expect(t, e.Run("daemon", "stop", "--force"), 0)
	if a, b := running.wait(), waiting.wait(); a.ExitStatus() != 143 || b.ExitStatus() != 143 {
		t.Errorf("the callers ended with %v and %v", a, b)
	}
	expect(t, e.Run("daemon", "status"), 1, "no daemon is running")
	expect(t, e.Run("daemon", "stop"), 0)
	expectNoCgroup(t, job.ID)
}

func TestARestartedAgentTakesOverSlotsAndOrder(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) { survivesAgent(e, syscall.SIGTERM) })
}

func survivesAgent(e *testutil.Env, sig syscall.Signal) {
	first, before := hold(e, "first", protocol.Running)
	second, _ := hold(e, "second", protocol.Queued)
	third, _ := hold(e, "third", protocol.Queued)
	old := daemonProcess(e)
	testutil.Must(e.T, old.Signal(sig))
	testutil.Eventually(e.T, "a wrapper to start the next daemon", func() bool {
		return !old.Alive() && e.Run("daemon", "status").Code == 0
	})
	expectQueue(e, []string{"first"}, []string{"second", "third"})
	if after := awaitState(e, "first", protocol.Running); !after.Deadline.Equal(before.Deadline) || after.ID != before.ID {
		e.T.Errorf("was %+v, is %+v", before, after)
	}
	for _, c := range []*caller{first, second, third} {
		c.finish()
	}
	if jobs := e.Jobs(); len(jobs) != 3 || first.said() != "" {
		e.T.Errorf("jobs %+v, and the first caller heard %q", jobs, first.said())
	}
	expectNoCgroup(e.T, expectOutcome(e, "first", protocol.Exited).ID)
}

func TestADamagedStoreIsKeptAndStopsNoCommand(t *testing.T) {
	e := newEnv(t)
	damaged := bytes.Repeat([]byte("not a database "), 500)
	testutil.Must(t, os.WriteFile(e.Home.Store(), damaged, 0o600))
	expect(t, e.Run(admit("x", "--", "sh", "-c", "exit 3")...), 3, "damaged", "kept as")
	expectOutcome(e, "x", protocol.Exited)
	kept, _ := filepath.Glob(e.Home.Store() + ".damaged-*[0-9]")
	if len(kept) != 1 {
		t.Fatalf("kept %v", kept)
	}
	if content, _ := os.ReadFile(kept[0]); !bytes.Equal(content, damaged) {
		t.Error("the damaged file was changed")
	}
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	e := newEnv(t)
	expect(t, e.Bash("tollrun own -- true && tollrun daemon stop"), 0)
	execSQL(e, "PRAGMA user_version = 999")
	before, err := os.ReadFile(e.Home.Store())
	testutil.Must(t, err)
	expect(t, e.Run(admit("x", "--", "sh", "-c", "exit 3")...), 3, "unmanaged", "newer release")
	expect(t, e.Run("jobs"), 1, "upgrade tollrun")
	if after, _ := os.ReadFile(e.Home.Store()); !bytes.Equal(before, after) {
		t.Error("the store was changed")
	}
}

func TestAnAgentWhoseSocketIsDeletedMakesWay(t *testing.T) {
	e := newEnv(t)
	holder, _ := hold(e, "holder", protocol.Running)
	old := daemonProcess(e)
	testutil.Must(t, os.Remove(e.Home.Socket))
	expect(t, e.Run(admit("next", "--wait", "0", "--", "true")...), 75, `"holder"`)
	holder.finish()
	testutil.Eventually(t, "the old daemon to exit", func() bool { return !old.Alive() })
}

func TestAnOlderAgentSaysWhatToDo(t *testing.T) {
	e := newEnv(t)
	e.Agent()
	for _, request := range []string{`{"version":99,"op":"jobs"}`, `{"version":1,"op":"teleport"}`} {
		conn := dial(e)
		_, err := conn.Write([]byte(request + "\n"))
		testutil.Must(t, err)
		_, err = conn.Receive()
		expectRefusal(t, err, protocol.CodeUnsupported)
		expectText(t, err.Error(), "tollrun daemon stop")
	}
	conn := dial(e)
	_, err := conn.Write([]byte(`{"version":99,"op":"agent","field_of_the_future":1}` + "\n"))
	testutil.Must(t, err)
	_, err = conn.Receive()
	testutil.Must(t, err)
}

func TestAWrapperThatIsTurnedAwayRunsItsCommand(t *testing.T) {
	e := newEnv(t)
	name, release, err := home.SocketName(e.Home.Socket)
	testutil.Must(t, err)
	defer release()
	listener, err := net.Listen("unix", name)
	testutil.Must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = bufio.NewReader(conn).ReadString('\n')
			_, _ = conn.Write([]byte(`{"error":{"code":"unsupported","message":"restart me"}}` + "\n"))
		}
	}()
	expect(t, e.Run(admit("x", "--", "sh", "-c", "exit 3")...), 3, "unmanaged", "restart me")
}

func TestBadAndStalledClientsDelayNobody(t *testing.T) {
	e := newEnv(t)
	e.Agent()
	for range 50 {
		_, err := dial(e).Write([]byte(`{"op":`))
		testutil.Must(t, err)
	}
	for _, line := range []string{"nonsense\n", strings.Repeat("x", protocol.MaxRequest+8192)} {
		conn := dial(e)
		_, _ = conn.Write([]byte(line)) // the daemon may hang up before the end
		_, err := conn.Receive()
		expectRefusal(t, err, protocol.CodeBadRequest)
	}
	_, err := dial(e).Call(protocol.Request{Op: protocol.OpSubmit, Submit: &protocol.Submission{Child: os.Getpid(), Command: []string{"x"}}})
	expectRefusal(t, err, protocol.CodeBadRequest)

	stopped, _ := hold(e, "stopped", protocol.Running)
	// A job is running just before its wrapper releases the command.
	_, err = stopped.stdin.Write([]byte("released\n"))
	testutil.Must(t, err)
	stopped.awaitText("released")
	stopped.freeze()
	stopped.stdin.Close()
	expect(t, e.Bash("tollrun admission run --resource build -- true 2>/dev/null"), 0)
	if job := awaitState(e, "stopped", protocol.Reaped); job.Outcome != "" {
		t.Errorf("an outcome was shown before it was read back: %+v", job)
	}
	stopped.signal(syscall.SIGCONT)
	stopped.finish()
	expectOutcome(e, "stopped", protocol.Exited)
}

// startUntilDeadline starts a job that only its deadline ends, and waits until the store's copy of it is written.
func startUntilDeadline(e *testutil.Env) (*caller, protocol.Job) {
	e.T.Helper()
	c, job := hold(e, "doomed", protocol.Running, "--deadline", "4s", "--owner", "someone")
	testutil.Eventually(e.T, "the copy of the live jobs", func() bool {
		text, _ := os.ReadFile(e.Home.Store() + "-live.json")
		return bytes.Contains(text, []byte(job.ID))
	})
	return c, job
}

func expectSameJobAtItsDeadline(e *testutil.Env, before protocol.Job) {
	e.T.Helper()
	after := expectOutcome(e, "doomed", protocol.Deadline)
	if after.ID != before.ID || after.Owner != "someone" || after.Deadline.Sub(before.Deadline).Abs() > time.Second {
		e.T.Errorf("was %+v, is %+v", before, after)
	}
}

func TestAJobKeepsItsOwnerAndDeadlineWhenTheStateIsDeleted(t *testing.T) {
	for _, successor := range []string{"later", "at once"} {
		t.Run(successor, func(t *testing.T) {
			e := newEnv(t)
			c, before := startUntilDeadline(e)
			old := daemonProcess(e)
			testutil.Must(t, os.RemoveAll(e.Home.State))
			if successor == "at once" {
				e.Agent()
			}
			testutil.Eventually(t, "the old daemon to make way", func() bool { return !old.Alive() })
			expectSameJobAtItsDeadline(e, before)
			if status := c.wait(); status.ExitStatus() != protocol.ExitDeadline {
				t.Errorf("the wrapper ended with %v: %s", status, c.said())
			}
		})
	}
}

// whileNoDaemonRuns kills the daemon, and lets the next one start only after change has run.
func whileNoDaemonRuns(e *testutil.Env, change func()) {
	e.T.Helper()
	old := daemonProcess(e)
	lock, err := os.Open(e.Home.AgentLock())
	testutil.Must(e.T, err)
	defer lock.Close()
	testutil.Must(e.T, errors.Join(old.Signal(syscall.SIGKILL), syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)))
	change()
}

func TestAJobKeepsItsOwnerAndDeadlineWhenTheStoreIsDamaged(t *testing.T) {
	e := newEnv(t)
	c, before := startUntilDeadline(e)
	c.freeze()
	whileNoDaemonRuns(e, func() {
		for _, suffix := range []string{"", "-wal"} {
			testutil.Must(t, os.WriteFile(e.Home.Store()+suffix, bytes.Repeat([]byte("not a database "), 500), 0o600))
		}
	})
	expectSameJobAtItsDeadline(e, before)
}

func TestADeadlineSurvivesAClockThatSteppedBack(t *testing.T) {
	e := newEnv(t)
	c, before := startUntilDeadline(e)
	c.freeze()
	// To the next daemon, a clock that stepped back is a stored deadline that lies that much further ahead.
	whileNoDaemonRuns(e, func() {
		execSQL(e, "UPDATE jobs SET body = json_set(body, '$.job.deadline', '"+before.Deadline.Add(time.Hour).Format(time.RFC3339)+"', "+
			"'$.run.clock.zero', strftime('%FT%H:%M:%fZ', body ->> '$.run.clock.zero', '+1 hour'))")
	})
	expectSameJobAtItsDeadline(e, before)
}
