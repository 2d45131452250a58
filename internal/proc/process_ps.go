//go:build dragonfly || freebsd || netbsd || openbsd

package proc

import (
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func readRow(pid int) (psRow, error) {
	if pid <= 0 {
		return psRow{}, gone(pid)
	}
	rows, err := runPS("-p", strconv.Itoa(pid))
	if err != nil {
		return psRow{}, err
	} else if len(rows) == 0 {
		return psRow{}, gone(pid)
	}
	return rows[0], nil
}

func readStatus(pid int) (Status, error) {
	row, err := readRow(pid)
	row.Session = sessionOf(pid)
	return row.Status, err
}

func listProcesses(visit func(entry)) error {
	rows, err := runPS("-A")
	for _, row := range rows {
		row.Session = sessionOf(row.PID)
		visit(entry{pid: row.PID, id: row.Start, status: &row.Status})
	}
	return err
}

func readCounters(pid int) (counters, error) {
	row, err := readRow(pid)
	row.Session = sessionOf(pid)
	return counters{Status: row.Status, cpu: row.cpu, resident: row.resident}, err
}

func readMemory(pid int) int64 {
	row, _ := readRow(pid)
	return row.resident
}

func describe(pid int) (Description, error) {
	row, err := readRow(pid)
	return Description{Argv: row.argv, UID: row.uid, InnerPID: pid}, err
}

func readArgv(pid int) []string {
	row, _ := readRow(pid)
	return row.argv
}

// ps prints the environment and the arguments as one list of words.
func readEnviron(pid int) []string {
	out, _ := exec.Command("/bin/ps", "-eww", "-o", "command=", "-p", strconv.Itoa(pid)).Output()
	return strings.Fields(string(out))
}

// ps does not tell the directory.
func readDir(int) string { return "" }

func readIgnoredSignals(pid int) uint64 {
	out, _ := exec.Command("/bin/ps", "-o", "sigignore=", "-p", strconv.Itoa(pid)).Output()
	mask, _ := strconv.ParseUint(strings.TrimSpace(string(out)), 16, 64)
	return mask
}

func readBootID() string {
	boot, err := unix.SysctlTimeval("kern.boottime")
	if err != nil {
		return ""
	}
	return strconv.FormatInt(boot.Nano()/int64(time.Second), 10)
}

func readDiskWrites(int) int64      { return 0 }
func readFileSystems() []FileSystem { return nil }
