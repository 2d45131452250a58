package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A jobList takes jobs a page at a time, in bounded memory, and prints them at the end.
// So a pager that stops reading does not hold the daemon's connection.
type jobList interface {
	add([]protocol.Job) error
	print(io.Writer) error
	io.Closer
}

// A jobArray prints what display.JSON would make of all the jobs at once.
type jobArray struct {
	spill
	page  bytes.Buffer
	begun bool
}

func (a *jobArray) add(jobs []protocol.Job) error {
	if len(jobs) == 0 {
		return nil
	}
	a.page.Reset()
	if err := display.JSON(&a.page, jobs); err != nil {
		return err
	}
	text := bytes.TrimSuffix(a.page.Bytes(), []byte("\n]\n"))
	if a.begun {
		text[0] = ',' // in place of the bracket
	}
	a.begun = true
	a.write(text)
	return nil
}

func (a *jobArray) print(w io.Writer) error {
	if !a.begun {
		return display.JSON(w, []protocol.Job{})
	}
	_, err := io.Copy(w, io.MultiReader(a.reader(), strings.NewReader("\n]\n")))
	return err
}

// A jobTable keeps its rows as tab-separated text until the widths of the columns are known.
type jobTable struct {
	spill
	widths [9]int
}

func newJobTable() *jobTable {
	t := &jobTable{}
	t.addRow("ID", "STATE", "OUTCOME", "CREATED", "WAITED", "FOR", "PEAK", "OWNER", "LABEL")
	return t
}

func (t *jobTable) add(jobs []protocol.Job) error {
	for _, job := range jobs {
		t.addRow(job.ID, jobState(job), jobOutcome(job), jobCreated(job), jobWaited(job), jobAge(job),
			sizeOrDash(job.PeakMemory), shortOwner(job), labelAndWait(job, 60))
	}
	return nil
}

const dateAndMinute = time.DateOnly + " 15:04"

func (t *jobTable) addRow(cells ...string) {
	for i, cell := range cells {
		cells[i] = display.Text(cell) // which leaves no tab and no newline
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cells[i]))
	}
	t.write([]byte(strings.Join(cells, "\t") + "\n"))
}

func (t *jobTable) print(w io.Writer) error {
	rows, out := bufio.NewReader(t.reader()), bufio.NewWriter(w)
	for {
		row, err := rows.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
		cells := strings.Split(row, "\t")
		for i, cell := range cells[:len(cells)-1] {
			cells[i] += strings.Repeat(" ", t.widths[i]-utf8.RuneCountInString(cell))
		}
		if _, err := out.WriteString(strings.Join(cells, "  ")); err != nil {
			return err
		}
	}
}
