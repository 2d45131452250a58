package wrapper

import (
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// selfPath still works after an upgrade has replaced the file.
func selfPath() (string, error) { return "/proc/self/exe", nil }

func peakRSS(usage *syscall.Rusage) int64 { return int64(usage.Maxrss) << 10 } //nolint:unconvert // narrower on 32 bits

// adoptOrphans keeps a daemon that the command forks beneath the wrapper, where the daemon finds it.
func adoptOrphans(main int) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // the daemon also follows the group
	go func() {
		for range ended {
			// Orphans go to the first thread. The main process has its own waiter.
			children, _ := os.ReadFile("/proc/self/task/" + strconv.Itoa(os.Getpid()) + "/children")
			for word := range strings.FieldsSeq(string(children)) {
				if pid, _ := strconv.Atoi(word); pid != main {
					_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
				}
			}
		}
	}()
}
