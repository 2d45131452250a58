//go:build unix

package wrapper

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tollrun/tollrun/internal/protocol"
)

// A held child is released by a byte of these bits, and four bytes with its number of cores.
const (
	setHeld byte = 1 << iota
	leadGroup
)

var heldVariables = []string{"TOLLRUN_ADMISSION_HELD", "HARNERY_ADMISSION_HELD"}

// held is the command's process before it is the command. It waits while the
// daemon moves it, so that no instruction of the command runs outside its cgroup.
func held(gate, program string, argv []string) int {
	restoreDefaults()
	fd, err := strconv.Atoi(gate)
	if err != nil {
		return protocol.ExitUsage
	}
	var order [5]byte
	n, err := syscall.Read(fd, order[:])
	for errors.Is(err, syscall.EINTR) {
		n, err = syscall.Read(fd, order[:])
	}
	if n != len(order) {
		return protocol.ExitGaveUp // the wrapper gave up or died
	}
	syscall.Close(fd)

	if order[0]&leadGroup != 0 {
		_ = syscall.Setpgid(0, 0) // the daemon also follows ancestry
	}
	env := limitWorkers(os.Environ(), int(binary.NativeEndian.Uint32(order[1:])))
	if order[0]&setHeld != 0 {
		for _, name := range heldVariables {
			env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
			env = append(env, name+"=1")
		}
	}
	return execute(program, argv, env)
}
