//go:build linux

package jobs

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// sandboxed is e with a tollrun that cannot open a socket.
func sandboxed(e *testutil.Env) *testutil.Env {
	inside := *e
	inside.Tollrun = filepath.Join(e.Dir, "sandbox")
	// Written by a child: a file that this process holds open while a parallel test forks cannot be run.
	expect(e.T, e.Bash(`printf '#!/bin/sh\nexec %s without-sockets %s "$@"\n' '`+self(e.T)+`' '`+e.Tollrun+`' >sandbox; chmod +x sandbox`), 0)
	return &inside
}

func nameMailbox(e *testutil.Env, dir string) protocol.Reply {
	e.T.Helper()
	e.Agent()
	reply, err := dial(e).Call(protocol.Request{Op: protocol.OpHook, Hook: &protocol.HookEvent{Mailbox: dir}})
	testutil.Must(e.T, err)
	return reply
}

func TestASandboxedCommandQueuesThroughTheMailboxAndStaysInItsSandbox(t *testing.T) {
	e := newEnv(t)
	mailbox := filepath.Join(e.UserHome, "granted")
	testutil.Must(t, os.Mkdir(mailbox, 0o700))
	nameMailbox(e, mailbox)
	holder, job := hold(e, "outside", protocol.Running)
	inside := start(sandboxed(e), admit("inside", "--mailbox", mailbox, "--deadline", "2s", "--", "sh", "-c", "grep Seccomp: /proc/self/status; exec cat")...)
	inside.awaitText(job.ID)

	// The sandboxed waiter cannot start the next daemon, but finds the one that the holder starts.
	old := daemonProcess(e)
	testutil.Must(t, old.Signal(syscall.SIGTERM))
	testutil.Eventually(t, "the daemon to exit", func() bool { return !old.Alive() })
	holder.finish()
	if status := inside.wait(); status.ExitStatus() != 124 {
		t.Fatalf("ended with %v: %s", status, inside.said())
	}
	expectText(t, inside.said(), "Seccomp:\t2", "deadline of 2s")
	if got := expectOutcome(e, "inside", protocol.Deadline); got.Containment != job.Containment {
		t.Errorf("contained as %s, not %s", got.Containment, job.Containment)
	}
	if left, _ := os.ReadDir(mailbox); len(left) != 0 {
		t.Errorf("left in the mailbox: %v", left)
	}
}

func TestWithoutTheGrantTheCommandRunsWithOneLine(t *testing.T) {
	e := newEnv(t)
	e.Agent()
	result := sandboxed(e).Run(admit("x", "--", "sh", "-c", "exit 3")...)
	expect(t, result, 3, "unmanaged", "tollrun init")
	if strings.Count(result.Stderr, "\n") != 1 || len(e.Jobs()) != 0 {
		t.Errorf("%+v, jobs %+v", result, e.Jobs())
	}
}

func TestAMailboxClientCanReadButNotControl(t *testing.T) {
	e := newEnv(t)
	testutil.Must(t, os.Mkdir(e.Home.Mailbox, 0o700))
	_, job := hold(e, "holder", protocol.Running)
	inside := sandboxed(e)
	expectText(t, inside.Run("admission", "status").Stdout, job.ID)
	expect(t, inside.Run("job", "cancel", job.ID), 1, "inside a sandbox")
	expect(t, inside.Run("daemon", "stop", "--force"), 1, "inside a sandbox")
	awaitState(e, "holder", protocol.Running)
}

func TestJunkInAMailboxBlocksNobodyAndNoLinkIsFollowed(t *testing.T) {
	e := newEnv(t)
	expect(t, e.Bash(`mkdir box elsewhere; ln -s box link; touch elsewhere/lock elsewhere/requests
		cd box; mkfifo fifo; touch file; ln -s ../elsewhere to-dir
		mkdir dead links fifo-lock; touch dead/lock; mkfifo dead/requests dead/replies fifo-lock/lock
		ln -s ../../elsewhere/lock ../../elsewhere/requests links/`), 0)
	expectText(t, strings.Join(nameMailbox(e, filepath.Join(e.Dir, "link")).Notices, ""), "cannot queue")
	nameMailbox(e, filepath.Join(e.Dir, "box"))

	conn, err := client.DialMailbox(filepath.Join(e.Dir, "box"))
	testutil.Must(t, err)
	defer conn.Close()
	_, err = conn.Call(protocol.Request{Op: protocol.OpStatus})
	testutil.Must(t, err)
	testutil.Eventually(t, "a dead client's offer to go", func() bool { return !exists(e, "box/dead") })
	if !exists(e, "elsewhere/lock") || !exists(e, "elsewhere/requests") {
		t.Error("a file outside the mailbox was removed")
	}
}
