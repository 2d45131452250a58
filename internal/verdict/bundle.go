package verdict

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	bundleFormat  = "tollrun-evidence"
	bundleVersion = 1
	// maxLineBytes is far above a denial with all the execs that are kept of it.
	maxLineBytes = 16 << 20
)

// A Line is one line of a bundle. Exactly one field is set.
type Line struct {
	Header *Header `json:"header,omitempty"`
	Period *Period `json:"period,omitempty"`
	Denial *Denial `json:"denial,omitempty"`
	Note   *Note   `json:"note,omitempty"`
	End    *End    `json:"end,omitempty"`
}

// Header is a bundle's first line.
type Header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Since   time.Time `json:"since"`
	Now     time.Time `json:"now"`
	Doubts  []string  `json:"doubts,omitempty"`
}

// End is a bundle's last line. Without it the file was cut.
type End struct {
	// Records counts the lines between the header and this one.
	Records int `json:"records"`
}

// Lines returns the records as the lines of a bundle.
func (r Records) Lines() []Line {
	lines := []Line{{Header: &Header{bundleFormat, bundleVersion, r.Since, r.Now, r.Doubts}}}
	for i := range r.Periods {
		lines = append(lines, Line{Period: &r.Periods[i]})
	}
	for i := range r.Denials {
		lines = append(lines, Line{Denial: &r.Denials[i]})
	}
	for i := range r.Notes {
		lines = append(lines, Line{Note: &r.Notes[i]})
	}
	return append(lines, Line{End: &End{Records: len(lines) - 1}})
}

// FromLines is the inverse of Lines. It refuses what is not a whole bundle.
func FromLines(lines []Line) (Records, error) {
	if len(lines) == 0 {
		return Records{}, errors.New("the bundle is empty")
	}
	if err := checkHeader(lines[0]); err != nil {
		return Records{}, err
	}
	records := Records{Since: lines[0].Header.Since, Now: lines[0].Header.Now, Doubts: lines[0].Header.Doubts}
	for i, line := range lines[1:] {
		switch {
		case line.Period != nil:
			records.Periods = append(records.Periods, *line.Period)
		case line.Denial != nil:
			records.Denials = append(records.Denials, *line.Denial)
		case line.Note != nil:
			records.Notes = append(records.Notes, *line.Note)
		case line.End == nil:
			return Records{}, fmt.Errorf("record %d is not a period, a denial or a note", i+1)
		case line.End.Records != i:
			return Records{}, fmt.Errorf("the bundle was cut or edited: it holds %d records, and its end line says %d", i, line.End.Records)
		case i+2 < len(lines):
			return Records{}, errors.New("the bundle goes on after its end line")
		default:
			return records, nil
		}
	}
	return Records{}, errors.New("the bundle was cut: it has no end line")
}

func checkHeader(line Line) error {
	switch header := line.Header; {
	case header == nil || header.Format != bundleFormat || header.Now.IsZero():
		return errors.New("this is not a tollrun evidence bundle: it does not start with the header that `audit --export` writes")
	case header.Version != bundleVersion:
		return fmt.Errorf("the bundle has version %d, and this tollrun reads version %d", header.Version, bundleVersion)
	}
	return nil
}

// WriteBundle writes the records as JSON Lines.
func WriteBundle(w io.Writer, records Records) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	for _, line := range records.Lines() {
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// ReadBundle reads what WriteBundle wrote.
func ReadBundle(r io.Reader) (Records, error) {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxLineBytes)
	var lines []Line
	for number := 1; scanner.Scan(); number++ {
		text := bytes.TrimSpace(scanner.Bytes())
		if len(text) == 0 {
			continue
		}
		var line Line
		if err := json.Unmarshal(text, &line); err != nil && len(lines) == 0 {
			return Records{}, checkHeader(Line{})
		} else if err != nil {
			return Records{}, fmt.Errorf("line %d is cut or is not a record: %w", number, err)
		}
		lines = append(lines, line)
		if len(lines) == 1 {
			if err := checkHeader(line); err != nil {
				return Records{}, err
			}
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return Records{}, fmt.Errorf("a line is longer than %d MiB", maxLineBytes>>20)
	}
	if err := scanner.Err(); err != nil {
		return Records{}, err
	}
	return FromLines(lines)
}
