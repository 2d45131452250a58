//go:build linux

package compat

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/client"
)

const relayArgument = "relay"

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != relayArgument {
		os.Exit(m.Run())
	}
	if err := relay(); err != nil {
		fmt.Fprintln(os.Stderr, "relay:", err)
		os.Exit(1)
	}
}

var (
	childField = regexp.MustCompile(`"child":\d+`)
	exitField  = regexp.MustCompile(`"exit":\{"code":(\d+)(,"signal")?`)
)

// relay is one run of the released client: it passes on its requests, and has a real child for its job.
// It is a process of its own because, with no cgroup, all of a wrapper's children count as its job.
func relay() error {
	c, err := client.New()
	if err != nil {
		return err
	}
	conn, err := c.Dial()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(os.Stdout, conn.Transport) // the test notices a missing reply
		os.Stdout.Close()
	}()
	child := exec.Command("sh", "-c", `read status; exit "$status"`)
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	status, err := child.StdinPipe()
	if err != nil {
		return err
	}
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		request := requests.Text()
		if childField.MatchString(request) {
			if err := child.Start(); err != nil {
				return err
			}
			request = childField.ReplaceAllLiteralString(request, fmt.Sprint(`"child":`, child.Process.Pid))
		}
		if exit := exitField.FindStringSubmatch(request); exit != nil {
			if exit[2] == "" { // a signal is the daemon's to send
				fmt.Fprintln(status, exit[1])
			}
			_ = child.Wait() // its status is in the request
		}
		// A job that the daemon ended needs no report, and its last reply is still to be passed on.
		_, _ = fmt.Fprintln(conn.Transport, request)
	}
	return nil
}
