//go:build linux

package storm

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/testutil"
)

// A probe stands for the person's editor. It belongs to no session.
type probe struct {
	b      *testing.B
	cmd    *exec.Cmd
	stdin  io.Closer
	stdout io.Reader
}

func startProbe(b *testing.B) probe {
	cmd := exec.Command(filepath.Join(testutil.BinDir(b), "load"), "probe", filepath.Join(testutil.BinDir(b), "editor"))
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	testutil.Must(b, err)
	stdout, err := cmd.StdoutPipe()
	testutil.Must(b, err)
	testutil.Must(b, cmd.Start())
	_, err = fmt.Fscanln(stdout, new(string))
	testutil.Must(b, err)
	return probe{b, cmd, stdin, stdout}
}

// stop returns the 99th percentile of its delay. A probe that was killed took all the time there was.
func (p probe) stop() time.Duration {
	p.stdin.Close()
	var delay int64
	_, err := fmt.Fscanln(p.stdout, &delay)
	if p.cmd.Wait() != nil || err != nil {
		return *patience
	}
	return time.Duration(delay)
}
