//go:build unix

package proc

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is far above what any step takes.
const patience = time.Minute

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script is a shell in a process group of its own. It can `read` to wait for the test.
type script struct {
	Process
	t      testing.TB
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

func start(t testing.TB, text string) *script {
	t.Helper()
	cmd := exec.Command("sh", "-c", text)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	check(t, err)
	output, writer, err := os.Pipe()
	check(t, err)
	cmd.Stdout = writer
	check(t, errors.Join(cmd.Start(), writer.Close(), output.SetReadDeadline(time.Now().Add(patience))))
	t.Cleanup(func() {
		input.Close()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		output.Close()
	})
	p, err := Find(cmd.Process.Pid)
	check(t, err)
	return &script{Process: p, t: t, cmd: cmd, input: input, output: bufio.NewReader(output)}
}

func (s *script) proceed() {
	s.t.Helper()
	_, err := io.WriteString(s.input, "\n")
	check(s.t, err)
}

func (s *script) line() string {
	s.t.Helper()
	line, err := s.output.ReadString('\n')
	check(s.t, err)
	return strings.TrimSpace(line)
}

// process reads a pid that the script printed.
func (s *script) process() Process {
	s.t.Helper()
	pid, err := strconv.Atoi(s.line())
	check(s.t, err)
	p, err := Find(pid)
	check(s.t, err)
	return p
}

func processesOf(rows []Status) (found []Process) {
	for _, s := range rows {
		found = append(found, s.Process)
	}
	return found
}
