//go:build unix && !darwin

package proc

import (
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestRealPS(t *testing.T) {
	s := start(t, "sh -c 'echo $$; sleep 900; :' & wait")
	child := s.process()
	rows, err := runPS("-A")
	check(t, err)
	i := slices.IndexFunc(rows, func(row psRow) bool { return row.Parent == s.PID })
	if i < 0 {
		t.Fatal("ps does not list the child")
	}
	row := rows[i]
	age := time.Since(time.UnixMicro(int64(row.Start))).Abs()
	if row.Group != s.PID || row.uid != os.Getuid() || row.resident < 16<<10 || row.Ended || age > patience || row.Name != "sh" || !slices.Contains(row.argv, "-c") {
		t.Errorf("row = %+v", row)
	}

	check(t, child.Signal(syscall.SIGKILL))
	check(t, s.cmd.Wait())
	if rows, err := runPS("-p", strconv.Itoa(s.PID)); err != nil || len(rows) != 0 {
		t.Errorf("an ended process gives %v, %v", rows, err)
	}
}

func TestParseCPUTime(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0:01.50":    1500 * time.Millisecond,
		"125:00.00":  125 * time.Minute,
		"01:02:03":   time.Hour + 2*time.Minute + 3*time.Second,
		"2-00:00:01": 48*time.Hour + time.Second,
	} {
		if got := parseCPUTime(text); got != want {
			t.Errorf("%s = %v, want %v", text, got, want)
		}
	}
}
