//go:build unix

package runner

import (
	"bufio"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestAnUnleasedCallIsHeldWithChildrenThatNoTickHasListed(t *testing.T) {
	call := exec.Command("sh", "-c", "sleep 900 & echo $!; wait")
	call.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := call.StdoutPipe()
	testutil.Must(t, err)
	testutil.Must(t, call.Start())
	t.Cleanup(func() { _, _ = syscall.Kill(-call.Process.Pid, syscall.SIGKILL), call.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	testutil.Must(t, err)
	child, err := strconv.Atoi(strings.TrimSpace(line))
	testutil.Must(t, err)
	shell, err := proc.Find(call.Process.Pid)
	testutil.Must(t, err)
	stopped := func() bool {
		row, err := proc.FindStatus(child)
		return err == nil && row.Stopped
	}

	r := &Runner{Options: Options{Host: cgroup.Open(cgroup.Options{Portable: true})}}
	t.Cleanup(func() { testutil.Must(t, r.Host.Close()) })
	r.unleased.add(shell)
	r.stopFamily(shell, r.unleased.calls[shell])
	testutil.Eventually(t, "the child has stopped", stopped)
	r.unleased.release(shell)
	testutil.Eventually(t, "the child goes on", func() bool { return !stopped() })
}
