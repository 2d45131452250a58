//go:build unix && !darwin

package proc

import (
	"errors"
	"fmt"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"time"
)

// The BSDs each lay out their process table differently and change it between
// releases, but agree on ps. So does Linux, where this file is only tested.

// psRow is one line of ps.
type psRow struct {
	Status
	uid      int
	resident int64
	cpu      time.Duration
	argv     []string // split at spaces: ps does not keep the boundaries
}

// runPS lists the processes that the options select.
func runPS(selection ...string) ([]psRow, error) {
	cmd := exec.Command("/bin/ps", append(selection, "-ww")...)
	for _, column := range []string{"pid", "ppid", "pgid", "ruid", "rss", "state", "time", "lstart", "args"} {
		cmd.Args = append(cmd.Args, "-o", column+"=")
	}
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	out, err := cmd.Output()
	// Selecting nothing is a silent failure.
	if exit := new(exec.ExitError); err != nil && (!errors.As(err, &exit) || len(exit.Stderr) > 0) {
		return nil, fmt.Errorf("run ps: %w", err)
	}
	var rows []psRow
	for line := range strings.Lines(string(out)) {
		// A zombie has no start time on some systems, and is as good as gone.
		if row, ok := parsePS(line); ok {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func parsePS(line string) (row psRow, ok bool) {
	f := strings.Fields(line)
	if len(f) < 12 {
		return row, false
	}
	_, err := fmt.Sscan(line, &row.PID, &row.Parent, &row.Group, &row.uid, &row.resident)
	start, startErr := time.Parse("Mon Jan 2 15:04:05 2006", strings.Join(f[7:12], " "))
	row.Start = uint64(start.UnixMicro())
	row.Ended, row.Stopped, row.Threads = f[5][0] == 'Z', f[5][0] == 'T', 1
	row.resident <<= 10
	row.cpu = parseCPUTime(f[6])
	row.argv = f[12:]
	if len(row.argv) > 0 {
		row.Name = path.Base(row.argv[0])
	}
	return row, err == nil && startErr == nil
}

// parseCPUTime reads [[days-]hours:]minutes:seconds[.fraction].
func parseCPUTime(text string) time.Duration {
	var days int
	if before, after, ok := strings.Cut(text, "-"); ok {
		days, _ = strconv.Atoi(before)
		text = after
	}
	var seconds float64
	for part := range strings.SplitSeq(text, ":") {
		n, _ := strconv.ParseFloat(part, 64)
		seconds = seconds*60 + n
	}
	return time.Duration(days)*24*time.Hour + time.Duration(seconds*float64(time.Second))
}
