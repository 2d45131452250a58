//go:build unix

package cgroup

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestProcessLife(t *testing.T) {
	s := hold(t, "sleep 900 & echo $!; wait").release()
	child := s.process()
	if parent := must[Process](t)(child.Parent()); parent != s.Process {
		t.Errorf("parent = %v, want %v", parent, s.Process)
	}
	if children, err := s.Children(); err != nil || !slices.Equal(children, []Process{child}) {
		t.Errorf("children = %v, %v, want %v", children, err, child)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Wait(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled Wait = %v", err)
	}

	check(t, s.Signal(syscall.SIGKILL))
	check(t, s.Wait(patiently(t)))
	// Nobody has reaped it.
	if s.Alive() {
		t.Error("a zombie is alive")
	}
	if err := s.Signal(syscall.SIGKILL); !errors.Is(err, ErrGone) {
		t.Errorf("signal to a zombie = %v", err)
	}
	check(t, s.Wait(patiently(t)))
}

func TestReusedPIDIsAnotherProcess(t *testing.T) {
	s := hold(t, "echo unharmed")
	earlier := Process{PID: s.PID, Start: s.Start - 1}
	if earlier.Alive() {
		t.Error("the earlier process is alive")
	}
	if err := earlier.Signal(syscall.SIGKILL); !errors.Is(err, ErrGone) {
		t.Errorf("Signal = %v", err)
	}
	if _, err := earlier.Describe(); !errors.Is(err, ErrGone) {
		t.Errorf("Describe = %v", err)
	}
	if _, err := earlier.Children(); !errors.Is(err, ErrGone) {
		t.Errorf("Children = %v", err)
	}
	check(t, earlier.Wait(patiently(t)))
	if got := s.release().line(); got != "unharmed" {
		t.Errorf("the later process said %q", got)
	}
}

func TestZeroProcessIsNobody(t *testing.T) {
	// To kill(2), these would be our group and everyone.
	for _, pid := range []int{0, -1} {
		if err := (Process{PID: pid}).Signal(0); !errors.Is(err, ErrGone) {
			t.Errorf("signal to pid %d = %v", pid, err)
		}
	}
}

func TestDescribe(t *testing.T) {
	// A name that imitates the fields which follow it in /proc.
	program := filepath.Join(t.TempDir(), "a) Z 1 (b")
	check(t, os.Symlink(must[string](t)(exec.LookPath("sh")), program))
	s := hold(t, "exec '"+program+"' -c 'echo up; read go' '' last").release()
	s.line()
	d, err := s.Describe()
	check(t, err)
	want := []string{program, "-c", "echo up; read go", "", "last"}
	if !s.Alive() || !slices.Equal(d.Argv, want) || d.Name != "a) Z 1 (b" {
		t.Errorf("alive %v, name %q, argv %q", s.Alive(), d.Name, d.Argv)
	}
	if d.UID != os.Getuid() || d.Group != s.PID || d.InnerPID != s.PID || d.Container != "" {
		t.Errorf("description = %+v", d)
	}
}

func TestReadMemory(t *testing.T) {
	own, machine := must[Machine](t)(new(MachineReader).Read()), must[Machine](t)((&MachineReader{Whole: true}).Read())
	if own.Available <= 0 || own.Available > own.Total || own.Total > machine.Total {
		t.Errorf("ours %+v, the machine's %+v", own, machine)
	}
}
