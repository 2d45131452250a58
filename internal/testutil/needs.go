package testutil

import (
	"os"
	"testing"
)

// InGuest reports whether the test runs in the throwaway guest.
func InGuest() bool { return os.Getenv("TOLLRUN_TEST_GUEST") == "1" }

// Skip skips the test, except in the guest, where every feature must exist.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if InGuest() {
		t.Fatalf("cannot skip in the guest: %s", reason)
	}
	t.Skip(reason)
}

// Long skips a slow test, except under make test-all or LONG=1.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("TOLLRUN_TEST_LONG") != "1" {
		t.Skip("a long test: make runs it with LONG=1") // hack/test-kernel knows these words
	}
}

// NeedRoot skips a test that needs root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "needs root")
	}
}

// NeedProgram skips a test that needs a program on PATH.
func NeedProgram(t testing.TB, name string) {
	t.Helper()
	if FindProgram(name) == "" {
		Skip(t, "needs "+name)
	}
}

// NeedCgroup starts the daemon, and skips the test if it has only process groups.
func (e *Env) NeedCgroup() {
	e.T.Helper()
	if agent := e.Agent(); agent.Containment == "process-group" {
		Skip(e.T, "needs a cgroup: "+agent.ContainmentMissing)
	}
}

// NeedTracer starts the daemon, and skips the test unless it traces with eBPF.
func (e *Env) NeedTracer() {
	e.T.Helper()
	if agent := e.Agent(); agent.Tracer != "ebpf" {
		Skip(e.T, "needs the eBPF tracer: "+agent.TracerMissing)
	}
}
