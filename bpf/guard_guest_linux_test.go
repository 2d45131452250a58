//go:build guest

package bpf

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A signaller is a marked shell that sends signals on request. It ignores SIGUSR1.
type signaller struct {
	pid int
	run func(script string) string
}

func startSignaller(t *testing.T, tracer Tracer, tree Tree) signaller {
	t.Helper()
	cmd := exec.Command("sh", "-c", `trap '' USR1; echo ready; while read -r line; do eval "$line" 2>/dev/null; echo $?; done`)
	input, err := cmd.StdinPipe()
	must(t, err)
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { input.Close(); _ = cmd.Wait() })
	output := bufio.NewReader(pipe)
	line := func() string {
		text, err := output.ReadString('\n')
		must(t, err)
		return strings.TrimSpace(text)
	}
	line()
	must(t, tracer.Mark(cmd.Process.Pid, tree))
	return signaller{cmd.Process.Pid, func(script string) string { fmt.Fprintln(input, script); return line() }}
}

// reaches reports whether a child of the signaller may signal the target.
func (s signaller) reaches(target signaller) bool {
	return s.run(fmt.Sprintf("(kill -USR1 %d)", target.pid)) == "0"
}

func TestKernelRefusesSignalsBetweenSessions(t *testing.T) {
	tracer := attach(t, Open, Options{GuardSignals: true})
	guard, err := GuardOf(tracer)
	must(t, err)
	start := func(tree Tree) signaller { return startSignaller(t, tracer, tree) }
	a, ownJob, inner, b, shared, outside := start(2), start(2), start(3), start(4), start(5), start(0)
	members := map[Tree]Member{2: {Session: 2, Harness: a.pid}, 3: {Session: 3, Outer: 2, Harness: inner.pid}, 4: {Session: 4, Harness: b.pid}}
	must(t, guard.Set(members))

	if a.reaches(b) {
		t.Fatal("a signal to another session passed")
	}
	crossing, err := guard.Read()
	must(t, err)
	if crossing.From != 2 || crossing.To != 4 || crossing.Allowed || crossing.Signal != syscall.SIGUSR1 || crossing.Target.PID != b.pid ||
		crossing.SenderName != "sh" || guard.Reported() != 1 {
		t.Errorf("got %+v, of %d", crossing, guard.Reported())
	}
	for name, passed := range map[string]bool{
		"to its own":              a.reaches(ownJob),
		"to an inner session":     a.reaches(inner),
		"to a tree in no session": a.reaches(shared),
		"from such a tree":        shared.reaches(b),
		"to outside":              a.reaches(outside),
		"from outside":            outside.reaches(b),
		"number 0":                a.run(fmt.Sprintf("(kill -0 %d)", b.pid)) == "0",
		"from a harness":          a.run(fmt.Sprintf("kill -USR1 %d", b.pid)) == "0",
	} {
		if !passed {
			t.Errorf("a signal %s was refused", name)
		}
	}
	if inner.reaches(ownJob) || b.reaches(inner) {
		t.Error("a signal to an outer session, or to another's inner one, passed")
	}

	allow := func(allowed Allowance) {
		members[2] = Member{Session: 2, Harness: a.pid, Allowed: allowed}
		must(t, guard.Set(members))
	}
	from := time.Now()
	allow(Allowance{From: from})
	if !a.reaches(b) || b.reaches(a) {
		t.Error("an open allowance does not hold for its session alone")
	}
	fifo := t.TempDir() + "/go"
	a.run(fmt.Sprintf("mkfifo %s; (read -r _ <%[1]s; kill -USR1 %d) &", fifo, b.pid))
	allow(Allowance{From: from, Until: time.Now()})
	if a.reaches(b) || a.run("echo >"+fifo+"; wait $!") != "0" {
		t.Error("a closed allowance does not hold for just what began during it")
	}

	delete(members, 4)
	must(t, guard.Set(members))
	if !a.reaches(b) || !b.reaches(a) {
		t.Error("the signals of a session that has ended are still refused")
	}
	must(t, tracer.Close())
	if !inner.reaches(ownJob) {
		t.Error("the refusal outlived the guard")
	}
}
