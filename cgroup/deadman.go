package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tollrun/tollrun/internal/inherited"
)

// silence is for how long a host may be stopped before its trees are let go.
// It is under the 20 s for which systemd-oomd bears a stall.
var silence = 15 * time.Second

// deadmanScript is sent the functions u0, u1 and so on, and runs them once its
// input ends or times out. BusyBox ignores a socket's timeout, and dash has no other.
const deadmanScript = `trap '' HUP INT TERM
n=0 limit=
echo | read -t 1 line && limit="-t $1"
while read -r $limit line; do eval "$line"; done
while [ "$n" -gt 0 ]; do n=$((n - 1)); "u$n"; done`

// A deadman undoes freezes and leases if this process dies or is stopped. It is
// a shell, so that it needs neither our program nor our state. The zero value is ready.
type deadman struct {
	mu     sync.Mutex
	slots  []*undo       // nil where free
	input  *os.File      // nil while no shell runs
	ended  chan struct{} // closed when that shell has exited
	closed bool
}

// An undo is one thing that must not outlast this process. The deadman's lock guards it.
type undo struct {
	command string
	redo    func() // may be nil
}

func writeCommand(file, value string) string {
	return "echo " + value + " >'" + strings.ReplaceAll(file, "'", `'\''`) + "'"
}

// continueCommand goes youngest first, so that a shell does not see its child stopped.
func continueCommand(oldestFirst []Process) string {
	words := []string{"kill -CONT"}
	for _, p := range slices.Backward(oldestFirst) {
		words = append(words, strconv.Itoa(p.PID))
	}
	return strings.Join(words, " ")
}

// set has command run if this process dies or is stopped, and redo once it goes on after that.
func (d *deadman) set(u *undo, command string, redo func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	u.command, u.redo = command, redo
	slot := slices.Index(d.slots, u)
	if slot < 0 {
		slot = slices.Index(d.slots, nil)
	}
	if slot < 0 {
		slot, d.slots = len(d.slots), append(d.slots, nil)
	}
	d.slots[slot] = u
	if d.input == nil {
		d.start()
	} else {
		d.send(slot)
	}
}

func (d *deadman) drop(u *undo) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if slot := slices.Index(d.slots, u); slot >= 0 {
		d.slots[slot] = nil
		d.send(slot)
	}
}

func (d *deadman) send(slot int) {
	command := ":"
	if u := d.slots[slot]; u != nil {
		command = u.command
	}
	d.write(fmt.Sprintf("u%d() { %s; }; n=%d\n", slot, command, len(d.slots)))
}

// write gives up on a shell that does not read. It ends, and the next is told everything.
func (d *deadman) write(line string) {
	if d.input == nil {
		return
	}
	_ = d.input.SetWriteDeadline(time.Now().Add(silence)) // a closed file fails below too
	if _, err := d.input.WriteString(line); err != nil {
		d.input.Close()
	}
}

func (d *deadman) needed() bool {
	return !d.closed && slices.ContainsFunc(d.slots, func(u *undo) bool { return u != nil })
}

// start does nothing where there is no shell, as in a bare container. There the next daemon thaws.
func (d *deadman) start() {
	if !d.needed() {
		return
	}
	shell := exec.Command("/bin/sh", "-c", deadmanScript, "tollrun-deadman", strconv.Itoa(int(silence.Seconds())))
	shell.Dir, shell.Env = "/", []string{}
	input, err := startWithTimedInput(shell, silence)
	if err != nil {
		return
	}
	inherited.Withhold(shell.Process.Pid)
	ended := make(chan struct{})
	d.input, d.ended = input, ended
	for slot := range d.slots {
		d.send(slot)
	}
	go func() {
		_ = shell.Wait() // however it ended, it is replaced
		close(ended)
	}()
	go d.attend(ended, silence/5)
}

// attend keeps a shell waiting for as long as it is needed. One that is not times out.
func (d *deadman) attend(ended <-chan struct{}, every time.Duration) {
	beat := time.NewTicker(every)
	defer beat.Stop()
	for began := time.Now(); ; {
		select {
		case <-beat.C:
			d.mu.Lock()
			if d.needed() {
				d.write("\n")
			}
			d.mu.Unlock()
		case <-ended:
			time.Sleep(time.Second - time.Since(began)) // a shell that fails at once must not spin
			for _, redo := range d.replace() {
				redo()
			}
			return
		}
	}
}

// replace starts the next shell, and returns what puts back all that the last one undid.
func (d *deadman) replace() (redo []func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.input.Close()
	d.input = nil
	d.start()
	for _, u := range d.slots {
		if u != nil && u.redo != nil && !d.closed {
			redo = append(redo, u.redo)
		}
	}
	return redo
}

// close has everything undone.
func (d *deadman) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.input != nil {
		d.input.Close()
		select {
		case <-d.ended:
		case <-time.After(silence): // someone has stopped it
		}
	}
}
