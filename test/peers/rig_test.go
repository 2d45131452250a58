//go:build unix

package peers

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
	"github.com/tollrun/tollrun/internal/verdict"
)

var serveFile = flag.String("serve", "", "act as a dev server, and write its pid and port to this file")

func TestMain(m *testing.M) {
	flag.Parse()
	if *serveFile == "" {
		os.Exit(m.Run())
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		panic(err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if err := os.WriteFile(*serveFile, fmt.Appendln(nil, os.Getpid(), port), 0o644); err != nil {
		panic(err)
	}
	time.Sleep(10 * time.Minute)
	listener.Close()
}

// A server is a process that a call left listening. Only its command line has its name in it.
type server struct {
	pid, port int
	name      string
}

func serve(e *testutil.Env, h *standin.Harness) server {
	e.T.Helper()
	self, err := os.Executable()
	testutil.Must(e.T, err)
	s := server{name: fmt.Sprint("srv", time.Now().UnixNano())}
	file := filepath.Join(e.UserHome, s.name)
	passes(e.T, h, fmt.Sprintf("%s -serve %s >/dev/null 2>&1 &", self, file))
	testutil.Eventually(e.T, "the server", func() bool {
		text, _ := os.ReadFile(file)
		_, err := fmt.Sscanf(string(text), "%d %d\n", &s.pid, &s.port)
		return err == nil
	})
	jobOf(e, s.pid)
	return s
}

func jobOf(e *testutil.Env, pid int) protocol.Job {
	e.T.Helper()
	return e.AwaitJob(fmt.Sprint("the job of process ", pid), func(j protocol.Job) bool {
		if j.State == protocol.Completed {
			return false
		}
		reply, _ := e.Client().Ask(protocol.Request{Op: protocol.OpShow, ID: j.ID}, testutil.Patience)
		return reply.Job != nil && slices.ContainsFunc(reply.Job.Processes, func(p protocol.Process) bool { return p.PID == pid })
	})
}

// spell puts the server in place of PID, PORT and NAME. The pattern does not match itself.
func (s server) spell(command string) string {
	return strings.NewReplacer("PID", fmt.Sprint(s.pid), "PORT", fmt.Sprint(s.port), "NAME", "'[s]"+s.name[1:]+"'").Replace(command)
}

func awaitEnd(t testing.TB, pid int) {
	t.Helper()
	testutil.Eventually(t, fmt.Sprint("the end of process ", pid), func() bool { return !testutil.Running(pid) })
}

func passes(t testing.TB, h *standin.Harness, command string) standin.Result {
	t.Helper()
	r := h.Run(command)
	if r.Denied || r.Code != 0 {
		t.Fatalf("%s: want it to pass, got %+v", command, r)
	}
	return r
}

func isDenied(t testing.TB, h *standin.Harness, command string, says ...string) standin.Result {
	t.Helper()
	r := h.Run(command)
	if !r.Denied {
		t.Fatalf("%s: want a denial, got %+v", command, r)
	}
	mentions(t, r.Model, says...)
	return r
}

func mentions(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

// hears returns what the model is told from its next calls on, once that has the phrase in it.
func hears(t testing.TB, h *standin.Harness, phrase string) (heard string) {
	t.Helper()
	testutil.Eventually(t, "news that says "+phrase, func() bool {
		heard += h.Run("true").Model
		return strings.Contains(heard, phrase)
	})
	return heard
}

func audit(e *testutil.Env) verdict.Report { return testutil.JSON[verdict.Report](e, "audit") }

func commandsOf(notes []verdict.Note) (text string) {
	for _, note := range notes {
		text += note.Command + ": " + note.Reason + "\n"
	}
	return text
}
