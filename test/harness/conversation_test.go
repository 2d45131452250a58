//go:build harness && linux

package harness

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/testutil"
)

// A conversation is one run of a harness, with the test as its model.
type conversation struct {
	*project
	model  *model
	exited chan struct{}
	pid    int
	// keyboard is the harness's terminal, if it is interactive.
	keyboard *os.File
}

// converse starts the harness and waits for its first request.
func (p *project) converse() *conversation {
	p.T.Helper()
	c := &conversation{project: p, model: &model{heard: make(chan string), moves: make(chan move)}, exited: make(chan struct{})}
	log, err := os.Create(filepath.Join(p.T.TempDir(), "output"))
	testutil.Must(p.T, err)
	p.T.Cleanup(func() { log.Close() })

	var listener net.Listener
	testutil.Must(p.T, p.isolation.do(func() (err error) {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}))
	server := &http.Server{Handler: c.model}
	go server.Serve(listener) //nolint:errcheck // it ends with ErrServerClosed
	p.T.Cleanup(func() { server.Close() })

	argv, env := p.launch(p, "http://"+listener.Addr().String())
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.Dir, slices.Concat(p.Vars, env, []string{"SHELL=/bin/bash"}), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	start := cmd.Start
	if p.interactive {
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = append(cmd.Env, "TERM=xterm"), nil, nil, true
		start = func() (err error) {
			c.keyboard, err = pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 40, Cols: 120}, cmd.SysProcAttr)
			return err
		}
	}
	testutil.Must(p.T, p.isolation.do(start))
	if p.interactive {
		p.T.Cleanup(func() { c.keyboard.Close() })
		go io.Copy(log, c.keyboard) //nolint:errcheck // until the terminal closes
	}
	c.pid = cmd.Process.Pid
	go func() {
		// Not reaped yet, so that its group's id stays ours.
		for errors.Is(unix.Waitid(unix.P_PID, cmd.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
		close(c.exited)
	}()
	p.T.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		<-c.exited
		_ = cmd.Wait()
		if output, _ := os.ReadFile(log.Name()); p.T.Failed() {
			p.T.Logf("%s printed:\n%s", p.adapter, output)
		}
	})
	c.hear()
	return c
}

// next returns what the model hears, and false if the harness exits instead.
func (c *conversation) next() (heard string, more bool) {
	c.T.Helper()
	select {
	case heard = <-c.model.heard:
		if *verbose {
			c.T.Logf("the model hears:\n%.3000s", heard)
		}
		return heard, true
	case <-c.exited:
	case <-time.After(testutil.Patience):
		c.T.Fatal("the harness fell silent")
	}
	return "", false
}

func (c *conversation) hear() string {
	c.T.Helper()
	heard, more := c.next()
	if !more {
		c.T.Fatal("the harness exited in the middle of the conversation")
	}
	return heard
}

func (c *conversation) play(next move) {
	c.T.Helper()
	select {
	case c.model.moves <- next:
	case <-time.After(testutil.Patience):
		c.T.Fatal("the harness no longer waits for the model")
	}
}

// shell runs a command and returns what the model hears of it.
func (c *conversation) shell(command string) string {
	c.T.Helper()
	c.play(c.run(command))
	return c.hear()
}

// kill ends the harness with its process group, which holds no command, and gives it no chance to clean up.
func (c *conversation) kill() {
	_ = syscall.Kill(-c.pid, syscall.SIGKILL) // it may have exited
	<-c.exited
}

// end ends turns until the harness exits, and returns all that it said meanwhile.
func (c *conversation) end() (said string) {
	c.T.Helper()
	for range 5 {
		c.play(move{})
		heard, more := c.next()
		if !more {
			return said
		}
		said += heard
	}
	c.T.Fatalf("the harness will not stop:\n%s", said)
	return ""
}

// press types at an interactive harness, slowly enough for it not to see a paste.
func (c *conversation) press(keys ...string) {
	c.T.Helper()
	for _, key := range keys {
		_, err := c.keyboard.WriteString(key)
		testutil.Must(c.T, err)
		time.Sleep(time.Second)
	}
}
