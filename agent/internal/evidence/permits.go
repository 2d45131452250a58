package evidence

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// maxAllowed is how many texts are remembered for each harness.
const maxAllowed = 64

// An allowedText is one that the hook let through. It is parsed only if an exec needs an excuse.
type allowedText struct {
	time     time.Time
	text     string
	override string
	argv     []string // of the overridden command
}

func (r *Recorder) allow(harness *tracing.Tree, record protocol.Record) {
	if harness == nil || r.observer == "" {
		return
	}
	allowed := allowedText{time: record.Time, text: cmp.Or(record.Text, record.Command)}
	if record.Kind == protocol.RecordOverride {
		allowed.override, allowed.argv = record.Reason, record.Argv
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := r.allowed[harness]
	r.allowed[harness] = append(earlier[max(len(earlier)+1-maxAllowed, 0):], allowed)
}

// permitsSince lists the git commands that were let through in a tree, those under an override first.
func (r *Recorder) permitsSince(t *tracing.Tree, since time.Time) []verdict.Permit {
	var texts []allowedText
	r.mu.Lock()
	for _, each := range t.Lineage() {
		texts = append(texts, r.allowed[each]...)
	}
	r.mu.Unlock()

	var overridden, others []verdict.Permit
	for _, allowed := range texts {
		if allowed.time.Before(since) {
			continue
		}
		if allowed.override != "" {
			// xargs may add words that the record does not have.
			overridden = append(overridden, verdict.Permit{Time: allowed.time, Argv: verdict.OpenEnded(allowed.argv), Override: allowed.override})
		}
		for _, argv := range gitCommands(allowed.text) {
			others = append(others, verdict.Permit{Time: allowed.time, Argv: argv})
		}
	}
	return append(overridden, others...)
}

func gitCommands(text string) (commands [][]string) {
	segments, _ := classifier.Commands(text)
	for _, segment := range segments {
		for _, argv := range append(segment.Inner, segment.Argv) {
			if !verdict.IsGit(argv) {
				continue
			}
			if slices.ContainsFunc(segment.Argv, func(word string) bool { return path.Base(word) == "xargs" }) {
				argv = verdict.OpenEnded(argv)
			}
			commands = append(commands, argv)
		}
	}
	return commands
}
