//go:build guest

package bpf

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestGuestHostWideAcrossNamespaces(t *testing.T) {
	tracer := attach(t, Open, Options{HostWide: true})
	dir := programs(t, "git")
	// The busybox that boots the guest is static, so it runs in an empty root.
	busybox, err := os.ReadFile("/usr/bin/busybox")
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(dir, "root/src"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "root/git"), busybox, 0o755))

	contained := &exec.Cmd{Path: "/git", Args: []string{"true"}, Dir: "/src", SysProcAttr: &syscall.SysProcAttr{
		Chroot:     filepath.Join(dir, "root"),
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
	}}
	must(t, contained.Run())
	execs, exits := drain(t, tracer)
	if len(execs) != 1 || len(exits) != 1 {
		t.Fatalf("execs %+v, exits %+v", execs, exits)
	}
	if event := execs[0]; event.Process.PID != contained.Process.Pid || event.Dir != "/src" || event.Tree != 0 {
		t.Errorf("want our pid for it, its own view of the directory, and no tree: %+v", event)
	}
}

// A daemon in a container gets that container's pids.
func TestGuestTracerInsidePIDNamespace(t *testing.T) {
	inner := exec.Command("unshare", "--pid", "--fork", "--mount-proc", os.Args[0], "-test.run", "^TestKernelTracer$/fields|^TestGuestConnectorRefusesNamespaces$", "-test.v")
	inner.Env = append(os.Environ(), "TOLLRUN_TEST_NAMESPACE=1")
	output, err := inner.CombinedOutput()
	if err != nil || strings.Count(string(output), "--- PASS") != 3 {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestGuestConnectorRefusesNamespaces(t *testing.T) {
	if os.Getenv("TOLLRUN_TEST_NAMESPACE") == "" {
		inner := exec.Command("unshare", "--net", os.Args[0], "-test.run", "^"+t.Name()+"$")
		inner.Env = append(os.Environ(), "TOLLRUN_TEST_NAMESPACE=1")
		if output, err := inner.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	if _, err := OpenConnector(Options{}); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "namespace") {
		t.Errorf("OpenConnector: %v", err)
	}
}

func TestKernelConnectorSurvivesOverflow(t *testing.T) {
	tracer := attach(t, OpenConnector, Options{BufferSize: 16 << 10})
	dir := programs(t)
	must(t, os.WriteFile(filepath.Join(dir, "git"), []byte("#!/bin/sh\nread _\n"), 0o755))
	sh := startShell(t, dir, "./git log -S x; :")
	must(t, tracer.Mark(sh.Process.Pid, testTree))

	// A marked process that is gone stands for one whose exit was lost. Its
	// mark goes when the connector has caught up.
	gone := exec.Command("true")
	must(t, gone.Run())
	drain(t, tracer)
	must(t, tracer.Mark(gone.Process.Pid, testTree))

	// With the channel full and nothing reading it, the echoes overflow the socket.
	for readings := tracer.(*connector).readings; len(readings) < cap(readings); {
		readings <- reading{err: ErrFlushed}
	}
	for range 200 {
		must(t, tracer.Flush())
	}
	for tracer.TreeOf(gone.Process.Pid) != 0 {
		if _, err := tracer.Read(); !errors.Is(err, ErrFlushed) {
			must(t, err)
		}
	}
	if lost := losses(t, tracer); lost.Events == 0 {
		t.Errorf("the overflow was not counted: %+v", lost)
	}

	sh.release(t)
	started := nextOf(t, tracer, Git)
	if !slices.Equal(started.Argv, []string{"./git", "log", "-S", "x"}) || started.Dir != dir || started.Tree != testTree || started.Parent.PID != sh.Process.Pid {
		t.Errorf("exec: %+v", started)
	}
	sh.release(t)
	if exited := nextOf(t, tracer, Git); !exited.Exit || exited.Process != started.Process {
		t.Errorf("exit: %+v", exited)
	}
}

func nextOf(t *testing.T, tracer Tracer, program Program) Event {
	t.Helper()
	for {
		event, err := tracer.Read()
		if errors.Is(err, ErrFlushed) {
			continue
		}
		must(t, err)
		if event.Program == program {
			return event
		}
	}
}
