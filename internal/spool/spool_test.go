package spool

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestAFullSpoolDropsTheOldestAndSaysSo(t *testing.T) {
	layout, err := home.Private(t.TempDir())
	testutil.Must(t, err)
	for i := range Capacity + 2 {
		testutil.Must(t, Append(layout, protocol.Record{Kind: protocol.RecordDenial, Command: strconv.Itoa(i)}))
	}
	testutil.Must(t, os.WriteFile(filepath.Join(layout.Spool(), "9.json"), []byte("{"), 0o600))

	var got []protocol.Record
	testutil.Must(t, Drain(layout, func(record protocol.Record) (bool, error) {
		got = append(got, record)
		return record.Command != "5", nil
	}))
	if len(got) != Capacity+2 || got[0].Command != "2" ||
		!strings.Contains(got[Capacity].Reason, "cannot be read") || !strings.Contains(got[Capacity+1].Reason, "2 older records were dropped") {
		t.Errorf("%d records, from %+v to %+v", len(got), got[0], got[len(got)-2:])
	}
	if left, _ := os.ReadDir(layout.Spool()); len(left) != 1 {
		t.Errorf("want only the record that was not taken: %v", left)
	}
}

func TestAPreparedRecordFitsARequest(t *testing.T) {
	huge := strings.Repeat("\x01", 1<<20)
	once := Prepare(protocol.Record{
		ID: huge, Session: huge, Command: "git push https://me:secret@example.invalid " + huge, Dir: huge, GitDir: huge, Reason: huge,
		Argv: []string{"git", huge[:8000], huge}, Exact: true,
	})
	body, err := json.Marshal(once)
	if err != nil || len(body) > protocol.MaxRequest || once.Exact || strings.Contains(once.Command, "secret") {
		t.Errorf("%d bytes, exact: %t, %v", len(body), once.Exact, err)
	}
	if diff := cmp.Diff(once, Prepare(once)); diff != "" {
		t.Error(diff)
	}
}
