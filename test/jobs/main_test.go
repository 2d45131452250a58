//go:build linux

package jobs

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/testutil"
)

// TestMain also makes this binary a command, for what a shell cannot do exactly.
func TestMain(m *testing.M) {
	switch args := append(os.Args[1:], ""); args[0] {
	case "count-interrupts":
		countInterrupts()
	case "touch-mib":
		mib, _ := strconv.Atoi(args[1])
		_, err := unix.Mmap(-1, 0, mib<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_POPULATE)
		exitOn(err)
	case "without-sockets":
		exitOn(testutil.ExecWithoutSockets(os.Args[2:]))
	default:
		os.Exit(m.Run())
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func self(t testing.TB) string {
	path, err := os.Executable()
	testutil.Must(t, err)
	return path
}
