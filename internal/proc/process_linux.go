package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// tick is the unit of the times in /proc, which is fixed by the kernel's ABI.
const tick = 10 * time.Millisecond

// Fields of /proc/PID/stat, counted from the one after the name.
const (
	statState    = 0
	statParent   = 1
	statGroup    = 2
	statSession  = 3
	statFlags    = 6
	statFaults   = 7
	statTimes    = 11 // user and system, of the process and then of the children it reaped
	statThreads  = 17
	statStart    = 19
	statVirtual  = 20
	statResident = 21
	statIgnored  = 30
)

// Bits of statFlags.
const (
	flagExiting    = 0x4  // PF_EXITING
	flagForkNoExec = 0x40 // PF_FORKNOEXEC
)

// stat is /proc/PID/stat.
type stat struct {
	Status
	fields [statIgnored + 1]string
}

func (s *stat) number(field int) int64 { return kernfile.Number(s.fields[field]) }

func procPath(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

// asGone turns the kernel's two ways to say that a process has ended into [ErrGone].
func asGone(pid int, err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) {
		return gone(pid)
	}
	return err
}

func readProc(pid int, file string) (string, error) {
	text, err := kernfile.Read(procPath(pid, file))
	return text, asGone(pid, err)
}

func readStat(pid int) (s stat, err error) {
	text, err := readProc(pid, "stat")
	if err != nil {
		return s, err
	}
	// A process chooses its name, brackets and spaces included.
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	rest := strings.TrimSpace(text[end+1:])
	for i := range s.fields {
		s.fields[i], rest, _ = strings.Cut(rest, " ")
	}
	if open < 0 || end < open || s.fields[statIgnored] == "" {
		return s, fmt.Errorf("%s is malformed", procPath(pid, "stat"))
	}
	state, threads := s.fields[statState], int(s.number(statThreads))
	s.Status = Status{
		Process: Process{PID: pid, Start: uint64(s.number(statStart))},
		Parent:  int(s.number(statParent)),
		Group:   int(s.number(statGroup)),
		Session: int(s.number(statSession)),
		Name:    strings.Clone(text[open+1 : end]),
		Threads: threads,
		// A process whose first thread has exited looks like a zombie.
		Ended:   (state == "Z" || state == "X") && threads <= 1,
		Stopped: state == "T" || state == "t",
	}
	return s, nil
}

func readStatus(pid int) (Status, error) {
	s, err := readStat(pid)
	return s.Status, err
}

// That file needs CONFIG_PROC_CHILDREN.
var listsChildren = sync.OnceValue(func() bool { return unix.Access("/proc/thread-self/children", unix.R_OK) == nil })

func readChildren(pid int) ([]Status, error) {
	if !listsChildren() {
		return readAll()
	}
	var children []Status
	for _, thread := range readThreads(pid) {
		pids, err := readProc(pid, "task/"+strconv.Itoa(thread)+"/children")
		if err != nil && !errors.Is(err, ErrGone) {
			return nil, err
		}
		for child := range strings.FieldsSeq(pids) {
			if s, err := readStatus(int(kernfile.Number(child))); err == nil {
				children = append(children, s)
			} else if !hidden(err) {
				return nil, err
			}
		}
	}
	return children, nil
}

func readThreads(pid int) (threads []int) {
	_ = kernfile.EachNumbered(procPath(pid, "task"), func(id int, _ uint64) { threads = append(threads, id) }) // none if it is gone
	return threads
}

// ThreadIDs lists the threads, for the settings that Linux keeps for each one.
func (p Process) ThreadIDs() []int {
	if threads := readThreads(p.PID); p.Alive() {
		return threads
	}
	return nil
}

func readStrings(pid int, file string) []string {
	text, _ := readProc(pid, file)
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\x00"), "\x00")
}

func readArgv(pid int) []string    { return readStrings(pid, "cmdline") }
func readEnviron(pid int) []string { return readStrings(pid, "environ") }

func readDir(pid int) string {
	dir, _ := os.Readlink(procPath(pid, "cwd"))
	return dir
}

func readIgnoredSignals(pid int) uint64 {
	s, _ := readStat(pid)
	return uint64(s.number(statIgnored))
}

func readMemory(pid int) int64 {
	anon, shmem, _ := readResident(pid)
	return anon + shmem
}

func readResident(pid int) (anon, shmem, swapped int64) {
	details, _ := readProc(pid, "status")
	if kernfile.Field(details, "RssAnon:") == "" {
		return kernfile.Size(details, "VmRSS:"), 0, 0 // gVisor tells no more
	}
	return kernfile.Size(details, "RssAnon:"), kernfile.Size(details, "RssShmem:"), kernfile.Size(details, "VmSwap:")
}

func describe(pid int) (Description, error) {
	details, detailsErr := readProc(pid, "status")
	container, containerErr := ContainerOf(pid)
	if err := errors.Join(detailsErr, containerErr); err != nil {
		return Description{}, err
	}
	realUID, _, _ := strings.Cut(kernfile.Field(details, "Uid:"), "\t")
	uid, err := strconv.Atoi(realUID)
	if err != nil {
		return Description{}, fmt.Errorf("%s names no user", procPath(pid, "status"))
	}
	d := Description{Argv: readArgv(pid), UID: uid, InnerPID: pid, Container: container}
	if pids := strings.Fields(kernfile.Field(details, "NSpid:")); len(pids) > 0 {
		d.InnerPID = int(kernfile.Number(pids[len(pids)-1]))
	}
	if in, err := CgroupsOf(pid); err == nil {
		d.Cgroup = cmp.Or(in.Unified, in.Memory)
	}
	return d, nil
}

// Age is how long ago the process started, up to 10 ms too long.
func (p Process) Age() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that Go runs on has this clock
	return max(0, time.Duration(now.Nano())-time.Duration(p.Start)*tick)
}

// OOMScoreAdj returns how much the kernel prefers the process as a victim when
// memory runs out, from -1000 to 1000. It is 0 if the process is gone.
func (p Process) OOMScoreAdj() int {
	text, _ := readProc(p.PID, "oom_score_adj")
	return int(kernfile.Number(text))
}

// SetOOMScoreAdj sets that preference, which later children inherit.
func (p Process) SetOOMScoreAdj(score int) error {
	if !p.Alive() {
		return gone(p.PID)
	}
	return asGone(p.PID, kernfile.Write(procPath(p.PID, "oom_score_adj"), strconv.Itoa(score)))
}

// Wait returns nil once the process has ended. It holds no thread.
func (p Process) Wait(ctx context.Context) error {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		// gVisor and older seccomp profiles have no pidfds.
		return p.pollUntilEnded(ctx)
	}
	if _, err := p.Status(); errors.Is(err, ErrGone) {
		return unix.Close(fd)
	}
	return kernfile.AwaitReadable(ctx, fd, func() bool {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		for {
			if n, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
				return n > 0
			}
		}
	})
}

func (p Process) pollUntilEnded(ctx context.Context) error {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second/2) {
		if s, err := p.Status(); s.Ended || errors.Is(err, ErrGone) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func readBootID() string {
	id, _ := kernfile.Read("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(id)
}
