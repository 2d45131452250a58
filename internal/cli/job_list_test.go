package cli

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func manyJobs(count int) []protocol.Job {
	jobs := []protocol.Job{}
	for i := range count {
		jobs = append(jobs, protocol.Job{
			ID: fmt.Sprint("job", i), State: protocol.Completed, Owner: strings.Repeat("é", i/1000),
			Label: "<label>\t\x1b[2J\n" + strings.Repeat("x", 50), Created: time.Unix(int64(i), 0), Ended: time.Unix(int64(i+1), 0),
		})
	}
	return jobs
}

func printed(t *testing.T, list jobList, jobs []protocol.Job) string {
	t.Helper()
	defer list.Close()
	for page := range slices.Chunk(jobs, 250) {
		if err := list.add(page); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	if err := list.print(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPagesPrintAsOneArray(t *testing.T) {
	for _, temporary := range []string{t.TempDir(), "/no/such/directory"} {
		t.Setenv("TMPDIR", temporary)
		for _, count := range []int{0, 1, 251, 10_000} {
			var want bytes.Buffer
			if err := display.JSON(&want, manyJobs(count)); err != nil {
				t.Fatal(err)
			}
			if got := printed(t, &jobArray{}, manyJobs(count)); got != want.String() {
				t.Errorf("%d jobs with TMPDIR=%s: %d bytes differ from the %d wanted", count, temporary, len(got), want.Len())
			}
		}
	}
}

func TestALongTableIsAlignedAndNotHeldInMemory(t *testing.T) {
	table := newJobTable()
	lines := slices.Collect(strings.Lines(printed(t, table, manyJobs(20_000))))
	if len(lines) != 20_001 || table.written == 0 {
		t.Fatalf("%d lines, of which %d bytes went through a file", len(lines), table.written)
	}
	column := strings.Index(lines[0], "LABEL")
	for _, line := range lines[1:] {
		if !strings.HasPrefix(string([]rune(line)[column:]), `<label>\t\x1b[2J\n`) {
			t.Fatalf("out of line:\n%s%s", lines[0], line)
		}
	}
}
