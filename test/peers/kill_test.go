//go:build linux

package peers

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

var kills = []string{
	"kill PID",
	"lsof -ti:PORT | xargs kill -9",
	"kill $(lsof -t -iTCP:PORT -sTCP:LISTEN)",
	"fuser -k PORT/tcp",
	`kill $(ss -ltnp | grep :PORT | grep -oP 'pid=\K\d+')`,
	"pkill -f NAME",
	"kill $(pgrep -f NAME)",
	"ps auxww | grep NAME | grep -v grep | awk '{print $2}' | xargs kill",
	"kill $(cat server.pid)",
}

// The real programs are the oracle: each kill that is denied to a peer ends the server when its owner runs it.
func TestAKillIsDeniedToAPeerAndWorksForTheOwner(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"lsof", "fuser", "ss", "pkill"} {
		testutil.NeedProgram(t, program)
	}
	e := testutil.New(t)
	owner, peer := e.Harness(), e.Harness()
	for _, kill := range kills {
		s := serve(e, owner)
		e.Write("server.pid", fmt.Sprintln(s.pid))
		isDenied(t, peer, s.spell(kill), fmt.Sprint("process ", s.pid), "another agent's", jobOf(e, s.pid).ID, "TOLLRUN_ALLOW_PEER_KILL=1")
		if !testutil.Running(s.pid) {
			t.Fatalf("%s ended the peer's server", kill)
		}
		passes(t, owner, s.spell(kill))
		awaitEnd(t, s.pid)
	}
	if denials := audit(e).Denials; len(denials) != len(kills) {
		t.Errorf("audit lists %d denials, want %d", len(denials), len(kills))
	}
}

func TestAKillByPortIsAnsweredWithAFreePort(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	s := serve(e, e.Harness())
	// If something else has the next port, that serves as well.
	if taken, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", s.port+1)); err == nil {
		defer taken.Close()
	}
	r := isDenied(t, e.Harness(), s.spell("lsof -ti:PORT | xargs kill -9"), "claude-code in "+e.Dir)
	offer := regexp.MustCompile(`use port (\d+), which is free`).FindStringSubmatch(r.Model)
	if offer == nil {
		t.Fatal(r.Model)
	}
	free, err := net.Listen("tcp", "127.0.0.1:"+offer[1])
	testutil.Must(t, err)
	free.Close()
}

func TestThePeerHearsWhoEndedItsServerUnderTheOverride(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	owner, peer := e.Harness(), e.HarnessWith(standin.Options{Dir: e.UserHome})
	s := serve(e, owner)
	id := jobOf(e, s.pid).ID
	passes(t, peer, s.spell("TOLLRUN_ALLOW_PEER_KILL=1 kill PID"))
	awaitEnd(t, s.pid)
	mentions(t, hears(t, owner, "ended your"), "claude-code in "+e.UserHome, id)
	mentions(t, commandsOf(audit(e).Overrides), "kill ", "TOLLRUN_ALLOW_PEER_KILL")
}

func TestOrphansAndInnerSessionsAreNoPeers(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	outer, gone := e.Harness(), e.Harness()
	inner := e.NestedHarness(outer)
	outers, inners, orphan := serve(e, outer), serve(e, inner), serve(e, gone)
	isDenied(t, inner, outers.spell("kill PID"))
	isDenied(t, outer, orphan.spell("kill PID"))
	isDenied(t, outer, fmt.Sprint("kill ", gone.PID), "another agent's harness")
	isDenied(t, outer, fmt.Sprint("kill ", e.Agent().PID), "tollrun's daemon")
	gone.Kill()
	for _, s := range []server{inners, orphan} {
		passes(t, outer, s.spell("kill PID"))
		awaitEnd(t, s.pid)
	}
}

func TestAKillByNameSparesTheUsersEditor(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "pkill")
	e := testutil.New(t)
	h := e.Harness()
	s := serve(e, h)
	// The editor has the server's file open.
	editor := e.Command("tail", "-f", filepath.Join(e.UserHome, s.name))
	editor.Args[0] = "vim"
	testutil.Must(t, editor.Start())
	defer func() { _ = editor.Process.Kill(); _ = editor.Wait() }()

	r := isDenied(t, h, s.spell("pkill -f NAME"), "the user's", s.spell("\n  kill PID\n"))
	passes(t, h, s.spell("kill PID"))
	if awaitEnd(t, s.pid); !testutil.Running(editor.Process.Pid) {
		t.Errorf("the editor was ended: %+v", r)
	}
}

func TestAMultiplexerInWhichAPeerLivesIsNotEnded(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "tmux")
	e := testutil.New(t)
	sockets, err := os.MkdirTemp("", "tmux") // a short path
	testutil.Must(t, err)
	e.Vars = append(e.Vars, "TMUX_TMPDIR="+sockets, "SHELL=/bin/sh") // the user may have no login shell
	t.Cleanup(func() { e.Bash("tmux kill-server; tmux -L mine kill-server"); os.RemoveAll(sockets) })
	// The harness runs in a pane, and speaks through two FIFOs.
	resident := e.HarnessWith(standin.Options{Launch: func(argv []string) *exec.Cmd {
		return e.Command("bash", "-c", `mkfifo in out; tmux new -d -s agents "$* <in >out; sleep 600"; cat <out & exec cat >in`, "bash", strings.Join(argv, " "))
	}})
	h := e.Harness()

	for _, kill := range []string{"tmux kill-server", "tmux kill-session -t agents", "tmux kill-window -t agents:0", "tmux kill-pane -t agents", `kill ` + strings.TrimSpace(e.Bash("tmux display -p '#{pid}'").Stdout)} {
		isDenied(t, h, kill, "that another agent (claude-code in "+e.Dir+") runs beneath")
	}
	passes(t, h, "tmux new -d -s dev 'sleep 600' && tmux -L mine new -d 'sleep 600'")
	passes(t, h, "tmux kill-session -t dev")
	passes(t, h, "tmux -L mine kill-server")
	if !resident.Alive() {
		t.Fatal("the harness in the pane was ended")
	}
	resident.Kill()
	awaitEnd(t, resident.PID)
	passes(t, h, "tmux kill-server")
}

func TestAScreenInWhichAPeerLivesIsNotEnded(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "screen")
	e := testutil.New(t)
	sockets, err := os.MkdirTemp("", "screen") // a short path
	testutil.Must(t, err)
	e.Vars = append(e.Vars, "SCREENDIR="+sockets)
	name := filepath.Base(sockets)
	t.Cleanup(func() {
		e.Bash("screen -S " + name + " -X quit; screen -S own" + name + " -X quit")
		os.RemoveAll(sockets)
	})
	e.HarnessWith(standin.Options{Launch: func(argv []string) *exec.Cmd {
		return e.Command("bash", "-c", `mkfifo in out; screen -dmS $0 sh -c "$* <in >out"; cat <out & exec cat >in`, name, strings.Join(argv, " "))
	}})
	h := e.Harness()
	isDenied(t, h, "screen -S "+name+" -X quit", "runs beneath")
	passes(t, h, "screen -dmS own"+name+" sleep 600; until screen -ls own"+name+"; do sleep 0.05; done")
	passes(t, h, "screen -S own"+name+" -X quit")
}

func TestACanaryThatAnAgentRunsStillTestsKills(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "pkill")
	e := testutil.New(t)
	mentions(t, passes(t, e.Harness(), "tollrun canary -v --adapter claude-code").Output, "pkill of a peer")
}
