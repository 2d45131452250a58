package audit

import (
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/verdict"
)

func TestWhatAnOlderReleaseStoredIsRedacted(t *testing.T) {
	const before = "cat >.env <<EOF\nA=hunter2\nEOF\necho hunter2 >>.env && "
	argv := func() []string { return strings.Fields("git commit-tree t --token hunter2") }
	at := time.Unix(1e9, 0)
	records := verdict.Records{
		Now: at,
		Denials: []verdict.Denial{{
			Time: at, Command: before + strings.Join(argv(), " "), Argv: argv(), Exact: true,
			Execs: []verdict.Exec{{Sighting: verdict.Sighting{Time: at}, Argv: argv()}},
		}},
		Notes: []verdict.Note{
			{Kind: verdict.Unqueued, Rule: "node/test", Command: before + "npm test -- --api-key=hunter2; echo hunter2"},
			{Kind: verdict.Fault, Command: before + "true"},
		},
	}
	redactRecords(records)
	var bundle strings.Builder
	if err := verdict.WriteBundle(&bundle, records); err != nil || strings.Contains(bundle.String(), "hunter2") {
		t.Errorf("%v\n%s", err, bundle.String())
	}
	report := verdict.Audit(records)
	if report.Verdict != verdict.Violated || report.Unqueued[0].Command != "npm test -- --api-key=***" {
		t.Errorf("%+v", report)
	}
}
