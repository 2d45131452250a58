package hook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// maxRecords bounds what one call, with a loop of overrides say, adds to the store.
const maxRecords = 8

// recordDecision makes no record of an ordinary pass, unless the text mentions git or an override:
// audit must tell a later, allowed command from a denial that did not hold.
func (r *result) recordDecision(c harness.Call) {
	d := r.decision
	if d.Action == classifier.Pass && len(d.Overrides) == 0 {
		if strings.Contains(c.Text, "git") || protocol.MentionsOverride(c.Text) {
			r.record(c, protocol.Record{Kind: protocol.RecordPass})
		}
		return
	}
	policy := r.policy
	identity := policy.Identity()
	if d.Action == classifier.Deny {
		// The classifier does not know every escape of $'...'.
		exact := d.Denied.Exact && c.Script == c.Text && !strings.Contains(c.Text, "$'")
		r.record(c, protocol.Record{Kind: protocol.RecordDenial, Classifier: identity, Policy: &policy, Rule: d.Rule,
			Argv: d.Denied.Argv, Exact: exact, Dir: d.Denied.Dir, GitDir: d.Denied.GitDir, Others: r.others, OthersCut: r.othersCut})
		return
	}
	if d.Action == classifier.Rewrite {
		r.record(c, protocol.Record{Kind: protocol.RecordRewrite, Classifier: identity, Rule: d.Rule, Argv: d.Segments[0].Argv})
	}
	for _, o := range d.Overrides {
		r.record(c, protocol.Record{Kind: protocol.RecordOverride, Classifier: identity, Rule: o.Rule, Argv: o.Argv, Reason: o.Variable})
	}
}

// listOtherDenials looks past the denied command: if the denial is ignored, a later one may be what runs.
func (r *result) listOtherDenials(repos classifier.Repositories, request classifier.Request) {
	first := r.decision.Denied
	if redact.StandsAlone(request.Command, first.Argv) {
		return
	}
	commands, whole := classifier.GitCommands(r.policy, allPartial{repos}, request)
	r.othersCut = !whole
	for _, c := range classifier.DeniedByContext(r.policy, repos, request) {
		if verdict.IsGit(c.Argv) {
			commands = append(commands, c)
		} else if !slices.Equal(c.Argv, first.Argv) && (!verdict.IsKill(c.Argv) || !verdict.IsKill(first.Argv)) {
			r.othersCut = true // the record has no place for it
		}
	}
	for _, c := range commands {
		listed := slices.Equal(c.Argv, first.Argv) || slices.ContainsFunc(r.others, func(other verdict.Command) bool { return slices.Equal(c.Argv, other.Argv) })
		if c.Class == classifier.GitDenied && !listed {
			r.others = append(r.others, verdict.Command{Rule: c.Rule, Argv: c.Argv, Exact: c.Exact && !strings.Contains(request.Command, "$'"), GitDir: c.GitDir})
		}
		if len(r.others) > maxRecords {
			r.othersCut = true
			return
		}
	}
}

// allPartial takes every repository for a partial clone, because the text may not end up where it seems to.
type allPartial struct{ classifier.Repositories }

func (r allPartial) Find(at classifier.Location) (classifier.Repository, error) {
	found, err := r.Repositories.Find(at)
	found.Filter, found.Exempt = max(found.Filter, classifier.Blobless), false
	return found, err
}

func (r *result) record(c harness.Call, record protocol.Record) {
	if len(r.records) == maxRecords {
		return
	}
	record.Adapter, record.Session, record.Call = c.Harness, c.Session, c.ID
	record.Command, record.Dir = c.Text, cmp.Or(record.Dir, c.Dir)
	r.records = append(r.records, spool.Prepare(record))
}

// nameRecords derives each record's ID from its call. Where two hook lines run for
// one call, as a plugin's does beside init's, the store then keeps each record once.
func (r *result) nameRecords(c harness.Call) {
	for i, record := range r.records {
		key := append([]string{c.ID, c.Text, string(record.Kind), record.Rule, record.Reason}, record.Argv...)
		r.records[i].ID = protocol.DigestArgv(key)
	}
}
