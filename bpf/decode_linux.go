package bpf

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// nanosecondsPerTick is fixed by the kernel's interface: USER_HZ is 100.
const nanosecondsPerTick = 1e9 / 100

func decode(sample []byte) (Event, error) {
	var header tracerHeader
	size := copy(unsafe.Slice((*byte)(unsafe.Pointer(&header)), unsafe.Sizeof(header)), sample)
	text := string(sample[size:])
	pathEnd := int(header.PathSize)
	dirEnd := pathEnd + int(header.DirSize)
	if size != int(unsafe.Sizeof(header)) || len(text) != dirEnd+int(header.ArgvSize) {
		return Event{}, fmt.Errorf("tracer record of %d bytes does not match its header", len(sample))
	}

	has := func(flag tracerFlag) bool { return tracerFlag(header.Flags)&flag != 0 }
	event := Event{
		Time:    wallTime(unix.CLOCK_BOOTTIME, header.Time),
		Exit:    has(tracerFlagEXITED),
		Program: Program(header.Program),
		Tree:    Tree(header.Tree),
		UID:     int(header.Uid),
		Cgroup:  header.Cgroup,
		Process: Process{int(header.Pid), header.Start / nanosecondsPerTick},
		Parent:  Process{int(header.ParentPid), header.ParentStart / nanosecondsPerTick},
		Under:   Process{int(header.GitPid), header.GitStart / nanosecondsPerTick},
		Path:    text[:pathEnd],
		Argv:    terminated(text[dirEnd:]),
		ArgvCut: has(tracerFlagARGV_CUT),
	}
	if header.Branched != 0 {
		event.Branched = wallTime(unix.CLOCK_MONOTONIC, header.Branched)
	}
	if has(tracerFlagSCRIPT) {
		event.Argv = withoutInterpreter(event.Argv, event.Path)
	}
	if !event.Exit && !has(tracerFlagDIR_CUT) {
		elements := terminated(text[pathEnd:dirEnd])
		slices.Reverse(elements)
		event.Dir = "/" + strings.Join(elements, "/")
	}
	return event, nil
}

// terminated splits NUL-terminated strings and drops an unfinished one: half a
// URL would hide its password from whoever redacts it.
func terminated(text string) []string {
	end := strings.LastIndexByte(text, 0)
	if end < 0 {
		return nil
	}
	return strings.Split(text[:end], "\x00")
}

// withoutInterpreter undoes what the kernel does to the arguments of a script.
func withoutInterpreter(argv []string, script string) []string {
	if at := slices.Index(argv, script); at > 0 {
		return argv[at:]
	}
	return argv
}

// wallTime converts a reading of a kernel clock. The result has a monotonic reading too.
func wallTime(clock int32, nanoseconds uint64) time.Time {
	// Being preempted between the two clocks would shift the event.
	for tries := 0; ; tries++ {
		var now unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(clock, &now) // fails only for an unknown clock
		if time.Since(before) < 200*time.Microsecond || tries == 10 {
			return before.Add(time.Duration(int64(nanoseconds) - now.Nano()))
		}
	}
}
