//go:build unix

package cgroup

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience is far above what any step takes, also under emulation.
const patience = time.Minute

// The test binary stands in for a program that holds memory: `$HOG MIB`.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "freeze" {
		actAsDaemon(os.Args[2])
	}
	if len(os.Args) == 3 && os.Args[1] == "hog" {
		size, _ := strconv.Atoi(os.Args[2])
		memory, err := syscall.Mmap(-1, 0, size<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		if err != nil {
			panic(err)
		}
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
		fmt.Println("full")
		time.Sleep(time.Hour)
	}
	os.Exit(m.Run())
}

func must[T comparable](t testing.TB) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// shell is a script that is held until it is released.
type shell struct {
	Process
	t      testing.TB
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

// hold starts a script in a process group of its own. It can `read` to wait for
// the next release.
func hold(t testing.TB, script string) *shell {
	t.Helper()
	cmd := exec.Command("sh", "-c", "read go\n"+script)
	cmd.Env = append(os.Environ(), "HOG="+must[string](t)(os.Executable())+" hog")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input := must[io.WriteCloser](t)(cmd.StdinPipe())
	output, writer, err := os.Pipe()
	check(t, err)
	cmd.Stdout = writer
	check(t, cmd.Start())
	writer.Close()
	check(t, output.SetReadDeadline(time.Now().Add(patience)))
	s := &shell{Process: must[Process](t)(FindProcess(cmd.Process.Pid)), t: t, cmd: cmd, input: input, output: bufio.NewReader(output)}
	t.Cleanup(func() {
		_ = killAll(func() ([]Process, error) { return new(common).family(nil, s.Process) })
		_ = cmd.Wait()
		output.Close()
	})
	return s
}

func (s *shell) release() *shell {
	s.t.Helper()
	_, err := io.WriteString(s.input, "\n")
	check(s.t, err)
	return s
}

func (s *shell) line() string {
	s.t.Helper()
	return strings.TrimSpace(must[string](s.t)(s.output.ReadString('\n')))
}

// process reads a pid that the script printed.
func (s *shell) process() Process {
	s.t.Helper()
	p := must[Process](s.t)(FindProcess(must[int](s.t)(strconv.Atoi(s.line()))))
	s.t.Cleanup(func() { end(s.t, p) })
	return p
}

func end(t testing.TB, p Process) {
	t.Helper()
	_ = p.Signal(syscall.SIGKILL)
	check(t, p.Wait(patiently(t)))
}

var hostNames sync.Map

func openHost(t testing.TB, options Options) *Host {
	if options.Name == "" {
		options.Name = "test-" + rand.Text()[:8]
	}
	h := Open(options)
	hostNames.Store(h, options.Name)
	t.Cleanup(func() { check(t, h.Close()) })
	return h
}

func contain(t testing.TB, h *Host, spec Spec) Tree {
	t.Helper()
	if spec.ID == "" {
		spec.ID = rand.Text()[:8]
	}
	tree := must[Tree](t)(h.Contain(spec))
	t.Cleanup(func() { finish(t, tree) })
	return tree
}

func finish(t testing.TB, tree Tree) {
	t.Helper()
	check(t, tree.Kill())
	check(t, tree.Wait(patiently(t)))
	check(t, tree.Remove())
}
