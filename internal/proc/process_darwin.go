package proc

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From <sys/proc.h>, <sys/proc_info.h> and <sys/resource.h>.
const (
	stateStopped = 4
	stateZombie  = 5

	sysProcInfo    = 336
	callPIDInfo    = 2
	callPIDRusage  = 9
	infoVnodePaths = 9
	rusageV2       = 2
)

// rusage is struct rusage_info_v2. Its times are in ticks of hw.tbfrequency.
type rusage struct {
	_                      [16]byte
	user, system           uint64
	_                      [5]uint64
	footprint              uint64
	_                      [2]uint64
	childUser, childSystem uint64
	_                      [5]uint64
	written                uint64
}

// vnodePaths is struct proc_vnodepathinfo.
type vnodePaths struct {
	_   [152]byte
	cwd [1024]byte
	_   [152 + 1024]byte
}

func statusOf(info *unix.KinfoProc) Status {
	pid := int(info.Proc.P_pid)
	return Status{
		Process: Process{PID: pid, Start: uint64(info.Proc.P_starttime.Nano() / 1000)},
		Parent:  int(info.Eproc.Ppid),
		Group:   int(info.Eproc.Pgid),
		Session: sessionOf(pid),
		Name:    unix.ByteSliceToString(info.Proc.P_comm[:]),
		Threads: 1,
		Ended:   info.Proc.P_stat == stateZombie,
		Stopped: info.Proc.P_stat == stateStopped,
	}
}

func readInfo(pid int) (*unix.KinfoProc, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	// The kernel answers with no bytes for a missing process, which is reported as EIO.
	if pid <= 0 || errors.Is(err, unix.EIO) || errors.Is(err, unix.ESRCH) {
		return nil, gone(pid)
	}
	return info, err
}

func readStatus(pid int) (Status, error) {
	info, err := readInfo(pid)
	if err != nil {
		return Status{}, err
	}
	return statusOf(info), nil
}

func listProcesses(visit func(entry)) error {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		if p := &all[i].Proc; p.P_pid > 0 {
			visit(entry{pid: int(p.P_pid), id: uint64(p.P_starttime.Nano())})
		}
	}
	return err
}

// readRusage works on the user's own processes. For any other it returns zeros.
func readRusage(pid int) (usage rusage) {
	_, _, _ = syscall.Syscall6(sysProcInfo, callPIDRusage, uintptr(pid), rusageV2, 0, uintptr(unsafe.Pointer(&usage)), 0)
	return usage
}

// Unlike the resident size, the footprint includes compressed memory.
func readMemory(pid int) int64 { return int64(readRusage(pid).footprint) }

var ticksPerSecond = sync.OnceValue(func() float64 {
	if frequency, _ := unix.SysctlUint64("hw.tbfrequency"); frequency > 0 {
		return float64(frequency)
	}
	return 1e9
})

func readCounters(pid int) (counters, error) {
	s, err := readStatus(pid)
	usage := readRusage(pid)
	duration := func(ticks uint64) time.Duration { return time.Duration(float64(ticks) / ticksPerSecond() * 1e9) }
	return counters{
		Status: s, resident: int64(usage.footprint),
		cpu: duration(usage.user + usage.system), reapedCPU: duration(usage.childUser + usage.childSystem),
	}, err
}

func describe(pid int) (Description, error) {
	info, err := readInfo(pid)
	if err != nil {
		return Description{}, err
	}
	return Description{Argv: readArgv(pid), UID: int(info.Eproc.Pcred.P_ruid), InnerPID: pid}, nil
}

// Another user's arguments are not told.
func readArguments(pid int) (argv, environ []string) {
	raw, _ := unix.SysctlRaw("kern.procargs2", pid)
	if len(raw) <= 4 {
		return nil, nil
	}
	// Their count, the program's path, padding, the arguments, the environment.
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	count := min(len(words), int(binary.NativeEndian.Uint32(raw)))
	return words[:count], words[count:]
}

func readArgv(pid int) []string {
	argv, _ := readArguments(pid)
	// A copy, so that the environment is not kept alive with it.
	for i := range argv {
		argv[i] = strings.Clone(argv[i])
	}
	return slices.Clone(argv)
}

func readEnviron(pid int) []string {
	_, environ := readArguments(pid)
	return environ
}

func readDir(pid int) string {
	var paths vnodePaths
	_, _, _ = syscall.Syscall6(sysProcInfo, callPIDInfo, uintptr(pid), infoVnodePaths, 0,
		uintptr(unsafe.Pointer(&paths)), unsafe.Sizeof(paths)) // a failure leaves it empty
	return unix.ByteSliceToString(paths.cwd[:])
}

func readIgnoredSignals(pid int) uint64 {
	info, err := readInfo(pid)
	if err != nil {
		return 0
	}
	return uint64(info.Proc.P_sigignore)
}

func readBootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func readDiskWrites(pid int) int64 { return int64(readRusage(pid).written) }

func readFileSystems() (found []FileSystem) {
	count, _ := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	all := make([]unix.Statfs_t, max(0, count))
	count, _ = unix.Getfsstat(all, unix.MNT_NOWAIT)
	for _, m := range all[:max(0, min(count, len(all)))] {
		if m.Flags&unix.MNT_LOCAL != 0 && m.Flags&unix.MNT_RDONLY == 0 {
			point := unix.ByteSliceToString(m.Mntonname[:])
			found = append(found, FileSystem{Mount: Mount{Device: unix.ByteSliceToString(m.Mntfromname[:]), Point: point}, Path: point})
		}
	}
	return found
}
