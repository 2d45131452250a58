package testutil

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// FreePort returns a TCP port on which nothing listens.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// ProcessesIn lists the living processes that work in dir or beneath it, oldest first.
// It finds a test's servers too, which leave their parent and may overwrite their environment.
func ProcessesIn(dir string) []proc.Status {
	all, _ := new(proc.Table).Refresh() // as many as could be read
	return slices.DeleteFunc(all, func(p proc.Status) bool { return p.Ended || !strings.HasPrefix(p.Dir()+"/", dir+"/") })
}

// EndProcessesIn ends the processes in a test's own directory. A database gets time to free its shared memory.
func EndProcessesIn(t testing.TB, dir string) {
	t.Helper()
	began := time.Now()
	Eventually(t, "the processes in "+dir+" to end", func() bool {
		left := ProcessesIn(dir)
		signal := syscall.SIGKILL
		if time.Since(began) < 2*time.Second && slices.ContainsFunc(left, func(p proc.Status) bool { return p.Name == "postgres" }) {
			signal = syscall.SIGTERM
		}
		for _, p := range left {
			_ = p.Signal(signal) // it may have just ended
		}
		return len(left) == 0
	})
}

// AwaitProcess waits for a pid on the first line of a file beneath Dir. The process is killed when the test ends.
func (e *Env) AwaitProcess(file string) proc.Process {
	e.T.Helper()
	var pid int
	Eventually(e.T, "a pid in "+file, func() bool {
		text, _ := os.ReadFile(filepath.Join(e.Dir, file))
		line, _, _ := strings.Cut(string(text), "\n")
		pid, _ = strconv.Atoi(line)
		return pid > 0
	})
	process, _ := proc.Find(pid) // the zero Process is not alive
	e.T.Cleanup(func() { _ = process.Signal(syscall.SIGKILL) })
	return process
}

// AwaitHolder waits until the process is in a job that matches.
func (e *Env) AwaitHolder(p proc.Process, what string, matches func(protocol.Job) bool) (found protocol.Job) {
	e.T.Helper()
	defer func() {
		if found.ID == "" {
			e.T.Logf("process %d is alive: %t\n%s", p.PID, p.Alive(), e.Run("jobs", "--all", "--json").Stdout)
		}
	}()
	Eventually(e.T, what, func() bool {
		for _, job := range slices.DeleteFunc(e.Jobs(), func(job protocol.Job) bool { return !matches(job) }) {
			reply, _ := e.Client().Ask(protocol.Request{Op: protocol.OpShow, ID: job.ID}, Patience) // it may have just ended
			if reply.Job != nil && slices.ContainsFunc(reply.Job.Processes, func(member protocol.Process) bool { return member.PID == p.PID }) {
				found = job
			}
		}
		return found.ID != ""
	})
	return found
}
