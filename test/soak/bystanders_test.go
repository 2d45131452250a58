//go:build linux && guest

package soak

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/testutil"
)

const tracefs = "/sys/kernel/tracing"

// A role is what a thread is to tollrun, going by its ancestry alone.
type role string

const (
	outsider role = "an outsider" // init, the kernel's threads, this test and its decoys
	harness  role = "a harness"
	wrapper  role = "a wrapper" // or any other tollrun that this test runs
	member   role = "a member"  // of a session, or of a wrapper's job
	daemon   role = "the daemon"
)

// A trace follows every fork, exec, signal and move between cgroups in the guest,
// through the kernel's own tracepoints. It owes nothing to tollrun's tracer.
type trace struct {
	programs map[string]role

	mu             sync.Mutex
	roles          map[int]role // by thread id
	marks          int
	moves, signals int // of members, by the daemon
	violations     []string
}

func startTrace(t *testing.T, tollrun string) *trace {
	self, err := os.Executable()
	testutil.Must(t, err)
	tr := &trace{programs: map[string]role{self: harness, tollrun: wrapper, tollrun + "d": daemon}, roles: map[int]role{}}
	testutil.Must(t, unix.Mount("tracefs", tracefs, "tracefs", 0, ""))
	for _, setting := range [][2]string{
		{"buffer_size_kb", "16384"},
		// A child's exit and Go's preemption are no one's doing.
		{"events/signal/signal_generate/filter", fmt.Sprintf("sig != %d && sig != %d", syscall.SIGCHLD, syscall.SIGURG)},
		{"set_event", "task_newtask sched_process_exec signal_generate cgroup_attach_task\n"},
	} {
		testutil.Must(t, os.WriteFile(filepath.Join(tracefs, setting[0]), []byte(setting[1]), 0))
	}
	// Not os.Open: Go would poll the file, and wake at every event.
	fd, err := unix.Open(filepath.Join(tracefs, "trace_pipe"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	testutil.Must(t, err)
	go func() {
		for lines := bufio.NewScanner(unhurried{os.NewFile(uintptr(fd), "trace_pipe")}); lines.Scan(); {
			tr.note(lines.Text())
		}
	}()
	return tr
}

// unhurried lets events gather once it has caught up with them.
type unhurried struct{ *os.File }

func (u unhurried) Read(buffer []byte) (int, error) {
	n, err := u.File.Read(buffer)
	if n < len(buffer)/2 {
		time.Sleep(200 * time.Millisecond)
	}
	return n, err
}

// field returns the value of NAME=VALUE in an event's text.
func field(text, name string) string {
	_, rest, _ := strings.Cut(" "+text, " "+name+"=")
	value, _, _ := strings.Cut(rest, " ")
	return value
}

var eventLine = regexp.MustCompile(`-(\d+) +\[\d+\] \S+ +[\d.]+: (\w+): (.*)`)

func (tr *trace) note(line string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	match := eventLine.FindStringSubmatch(line)
	if match == nil {
		tr.violations = append(tr.violations, "the trace is not whole: "+line)
		return
	}
	event, text := match[2], match[3]
	actorID, _ := strconv.Atoi(match[1])
	targetID, _ := strconv.Atoi(field(text, "pid")) // a mark has none
	actor, target := tr.role(actorID), tr.role(targetID)
	switch event {
	case "tracing_mark_write":
		tr.marks++
	case "task_newtask":
		flags, _ := strconv.ParseUint(field(text, "clone_flags"), 16, 64)
		tr.roles[targetID] = actor
		if flags&unix.CLONE_THREAD == 0 && (actor == harness || actor == wrapper) {
			tr.roles[targetID] = member
		}
	case "sched_process_exec":
		if becomes := tr.programs[field(text, "filename")]; becomes == daemon || becomes != "" && target == outsider {
			tr.roles[targetID] = becomes
		}
	case "cgroup_attach_task":
		tr.judge(actor, "moved", target, &tr.moves, line)
	case "signal_generate":
		// This test kills harnesses and wrappers, and a wrapper ends by the signal that ended its command.
		if actor != outsider && (actor == daemon || target != actor && target != wrapper) {
			tr.judge(actor, "signalled", target, &tr.signals, line)
		}
	}
}

func (tr *trace) role(thread int) role {
	if known, ok := tr.roles[thread]; ok {
		return known
	}
	return outsider
}

func (tr *trace) judge(actor role, did string, target role, count *int, line string) {
	switch {
	case target != member && target != daemon:
		tr.violations = append(tr.violations, fmt.Sprintf("%s %s %s: %s", actor, did, target, line))
	case target == member && actor == daemon:
		*count++
	}
}

// take returns what has been seen up to now, and forgets it.
func (tr *trace) take(t testing.TB) (violations []string, moves, signals int) {
	testutil.Must(t, os.WriteFile(filepath.Join(tracefs, "trace_marker"), []byte("taken"), 0))
	testutil.Eventually(t, "the end of the trace", func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		if tr.marks == 0 {
			return false
		}
		violations, moves, signals = tr.violations, tr.moves, tr.signals
		tr.violations, tr.moves, tr.signals, tr.marks = nil, 0, 0, 0
		return true
	})
	return violations, moves, signals
}

// control has a job signal an outsider and move it, to show that the trace sees both.
func (s *soak) control() {
	script := fmt.Sprintf("kill -CONT %[1]d; mkdir /sys/fs/cgroup/control; cd /sys/fs/cgroup; echo %[1]d >control/cgroup.procs; echo %[1]d >cgroup.procs; rmdir control", os.Getpid())
	result := s.Run("own", "--", "sh", "-ec", script)
	violations, _, _ := s.trace.take(s.T)
	if seen := strings.Join(violations, "\n"); result.Code != 0 || len(violations) != 3 ||
		!strings.Contains(seen, "a member signalled an outsider") || !strings.Contains(seen, "a member moved an outsider") {
		s.T.Fatalf("a signal and two moves, which gave %+v, were seen as:\n%s", result, seen)
	}
}

func (s *soak) judgeBystanders() {
	violations, moves, signals := s.trace.take(s.T)
	for _, violation := range violations {
		s.T.Error(violation)
	}
	s.T.Logf("the daemon moved %d processes and sent %d signals within jobs; %d reached anything else", moves, signals, len(violations))
	if moves == 0 || signals == 0 {
		s.T.Error("the trace did not follow the daemon")
	}
}
