//go:build unix

package wrapper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/protocol"
)

// A child is the command's process, from held to ended.
type child struct {
	pid     int
	gate    int // a write releases it; closing ends it unreleased
	exited  chan protocol.Exit
	stopped chan bool // whether it is stopped now
	leads   bool      // it has a process group of its own, at our word
}

// startHeld starts the process that will become the command, with every descriptor that we inherited.
func startHeld(program string, argv []string, output [2]uintptr) (*child, error) {
	self, err := selfPath()
	if err != nil {
		return nil, err
	}
	// The child's end keeps its number: to pass it as 3 would hide an inherited 3.
	var gate [2]int
	if err := syscall.Pipe(gate[:]); err != nil {
		return nil, err
	}
	defer syscall.Close(gate[0])
	syscall.CloseOnExec(gate[1])
	pid, err := syscall.ForkExec(self, append([]string{"tollrun", heldEntry, strconv.Itoa(gate[0]), program}, argv...),
		&syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, output[0], output[1]}})
	if err != nil {
		return nil, fmt.Errorf("start a process: %w", err)
	}
	c := &child{pid: pid, gate: gate[1], exited: make(chan protocol.Exit, 1), stopped: make(chan bool, 1)}
	go c.wait()
	return c, nil
}

func (c *child) wait() {
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		_, err := syscall.Wait4(c.pid, &status, syscall.WUNTRACED|unix.WCONTINUED, &usage)
		switch what := changeOf(uint32(status), syscall.SIGCONT); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			say(fmt.Sprintf("cannot learn how the command ended: %v", err))
			os.Exit(protocol.ExitLost)
		case what == childExited:
			c.exited <- protocol.Exit{Code: status.ExitStatus(), PeakRSS: peakRSS(&usage)}
			return
		case what == childKilled:
			c.exited <- protocol.Exit{Signal: int(status.Signal()), PeakRSS: peakRSS(&usage)}
			return
		default:
			select {
			case <-c.stopped:
			default:
			}
			c.stopped <- what == childStopped
		}
	}
}

// discard ends a child that was never released.
func (c *child) discard() {
	syscall.Close(c.gate)
	_ = syscall.Kill(c.pid, syscall.SIGCONT)
	<-c.exited
}

// release says how the command is to start.
type release struct {
	held    bool // it counts as admitted
	tracked bool // it has no cgroup, so the daemon knows its processes by group and ancestry
	cores   int  // 0 is all
}

// run releases the command, stands in for it until it ends, and then reports that.
func (c *child) run(how release, report func(protocol.Exit)) protocol.Exit {
	var bits byte
	if how.held {
		bits |= setHeld
	}
	if how.tracked {
		adoptOrphans(c.pid)
		c.leads = !hasTerminal()
		if c.leads {
			bits |= leadGroup
		}
	}
	signals := catchSignals()
	order := binary.NativeEndian.AppendUint32([]byte{bits}, uint32(how.cores))
	_, _ = syscall.Write(c.gate, order) // if it has died, exited tells
	syscall.Close(c.gate)
	exit := c.standIn(signals)
	if report != nil {
		report(exit)
	}
	return exit
}

// hasTerminal is true where a process group of its own would cut the command off from Ctrl-C and the keyboard.
func hasTerminal() bool {
	fd, err := syscall.Open("/dev/tty", syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	return err == nil && syscall.Close(fd) == nil
}
