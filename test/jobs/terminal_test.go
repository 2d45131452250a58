//go:build linux

package jobs

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func countInterrupts() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGUSR2)
	fmt.Println("counting under", os.Getppid(), "now")
	count := 0
	for <-signals == syscall.SIGINT {
		count++
		fmt.Println("interrupt", count)
	}
	fmt.Println("total", count, "interrupts")
}

// A terminal is an interactive bash on a real pty.
type terminal struct {
	*caller
	pty *os.File
}

const run = "tollrun admission run --resource build --label tty -- "

func openTerminal(e *testutil.Env) terminal {
	output, err := os.CreateTemp(e.UserHome, "screen")
	testutil.Must(e.T, err)
	cmd := e.Command("bash", "--norc", "--noediting", "-i")
	cmd.Env = append(cmd.Env, "PS1=prompt> ", "HISTFILE=/dev/null")
	master, err := pty.Start(cmd)
	testutil.Must(e.T, err)
	go io.Copy(output, master) //nolint:errcheck // it ends when the terminal closes
	e.T.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGHUP)
		_ = cmd.Wait()
		master.Close()
		output.Close()
	})
	term := terminal{&caller{e: e, cmd: cmd, output: output.Name()}, master}
	term.awaitText("prompt> ")
	return term
}

func (term terminal) press(keys string) {
	_, err := term.pty.WriteString(keys)
	testutil.Must(term.e.T, err)
}

func (term terminal) awaitPrompt(number int) {
	testutil.Eventually(term.e.T, "the prompt", func() bool { return strings.Count(term.said(), "prompt> ") >= number })
}

func TestTheCommandReadsTheTerminalAndSurvivesCtrlZ(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		term := openTerminal(e)
		term.press(run + `sh -c 'echo $$ >pid; read a </dev/tty; echo "one=$a"; read b; echo "two=$b"; exit 6'` + "\n")
		command := awaitPID(e, "pid")
		term.press("first\n")
		term.awaitText("one=first")

		term.press("\x1a")
		term.awaitPrompt(2)
		term.press("echo status=$?\n")
		term.awaitText("status=148")
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", command.PID))
		testutil.Must(t, err)
		expectText(t, string(stat), ") T ")

		term.press("fg; echo status=$?\nsecond\n")
		term.awaitText("two=second")
		term.awaitText("status=6")
	})
}

func TestCtrlCArrivesExactlyOnceAndSoDoesKill(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		term := openTerminal(e)
		term.press(run + self(t) + " count-interrupts\n")
		term.awaitText(" now")
		var wrapper int
		_, after, _ := strings.Cut(term.said(), "counting under")
		_, err := fmt.Sscan(after, &wrapper)
		testutil.Must(t, err)

		// Two signals can merge into one, so a single round could hide a double.
		const rounds = 20
		for i := 1; i <= rounds; i++ {
			term.press("\x03")
			term.awaitText(fmt.Sprintf("interrupt %d\r", i))
		}
		testutil.Must(t, syscall.Kill(wrapper, syscall.SIGINT))
		term.awaitText(fmt.Sprintf("interrupt %d\r", rounds+1))
		testutil.Must(t, syscall.Kill(wrapper, syscall.SIGUSR2))
		term.awaitText(" interrupts\r\nprompt")
		expectText(t, term.said(), fmt.Sprintf("total %d interrupts", rounds+1))
	})
}

func TestCtrlCStopsAShellLoop(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		term := openTerminal(e)
		e.Write("loop", "#!/bin/bash\nfor i in 1 2 3; do "+run+"sh -c 'echo $$ >pid; exec sleep 60'; done; touch went-on\n")
		term.press("./loop\n")
		awaitPID(e, "pid")
		term.press("\x03")
		term.awaitPrompt(2)
		expectOutcome(e, "tty", protocol.Signaled)
		if len(e.Jobs()) != 1 || exists(e, "went-on") {
			t.Errorf("the loop went on: %s", term.said())
		}
	})
}
