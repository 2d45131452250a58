package evidence

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// startsNoGit are the programs that commonly stand beside git in a text, and run no other.
var startsNoGit = []string{"git", "cd", "echo", "printf", "true", "false", ":", "[", "test", "cat", "head", "tail", "grep", "wc", "sort", "cut", "ls", "sleep"}

// An allowedText is what the hook let through in one call. It is parsed only if an exec has to be accounted for.
type allowedText struct {
	// source is empty if the text has no git and no override: the hook then does not send it.
	source, dir string
	overrides   []protocol.Record

	parsed  bool
	permits []*permit
	// opaque says that it may start git in ways that it does not show, as a script does.
	opaque bool
	// expands says that the words of some git command in it are not known.
	expands bool
}

// A permit is a git command that an allowed text shows.
type permit struct {
	verdict.Permit
	index   int // among the text's git commands; -1 if only the hook's record has it
	repeats bool
	used    bool
	// guessed says that the exec that used it fitted a command of another call too.
	guessed bool
}

func (p *permit) isFreeFor(argv []string) bool { return (!p.used || p.repeats) && p.Covers(argv) }

func allowedTextOf(records []protocol.Record) (text allowedText) {
	for _, record := range records {
		if source := cmp.Or(record.Text, record.Command); record.Kind != protocol.RecordFault && (strings.Contains(source, "git") || protocol.MentionsOverride(source) || verdict.IsKill(record.Argv)) {
			text.source, text.dir = source, record.Dir
		}
		if record.Kind == protocol.RecordOverride {
			text.overrides = append(text.overrides, protocol.Record{Argv: record.Argv, Reason: record.Reason})
		}
	}
	return text
}

// parse reads the text once. Which commands it has does not depend on the repository.
func (t *allowedText) parse() {
	if t.parsed {
		return
	}
	t.parsed = true
	commands, whole := t.gitCommands(classifier.Repository{})
	for i, command := range commands {
		argv, _ := spool.Argv(command.Argv)
		p := &permit{Permit: verdict.Permit{Argv: argv}, index: i, repeats: command.Repeats}
		if !command.Exact {
			p.Argv, t.expands = verdict.OpenEnded(argv), true
		}
		// The hook also knows the harness's environment, where an override may be set.
		if at := slices.IndexFunc(t.overrides, func(o protocol.Record) bool { return slices.Equal(o.Argv, argv) }); at >= 0 {
			p.Override = t.overrides[at].Reason
		}
		t.permits = append(t.permits, p)
	}
	for _, override := range t.overrides {
		if !slices.ContainsFunc(t.permits, func(p *permit) bool { return p.Override != "" && p.Covers(override.Argv) }) {
			t.permits = append(t.permits, &permit{Permit: verdict.Permit{Argv: verdict.OpenEnded(override.Argv), Override: override.Reason}, index: -1, repeats: true})
		}
	}
	segments, _ := classifier.Commands(t.source)
	t.opaque = len(segments) == 0 || !whole || spool.WasCut(t.source) || slices.ContainsFunc(segments, func(s classifier.Segment) bool {
		return len(s.Argv) > 0 && !slices.Contains(startsNoGit, path.Base(s.Argv[0]))
	})
}

// allows reports whether the hook would have let a command of the text run in that repository.
// A search that was allowed in a full clone is no excuse for the same one in a partial clone.
func (t *allowedText) allows(p *permit, repository classifier.Repository) bool {
	if p.Override != "" {
		return true
	}
	commands, _ := t.gitCommands(repository)
	return p.index < len(commands) && commands[p.index].Class != classifier.GitDenied
}

func (t *allowedText) gitCommands(repository classifier.Repository) ([]classifier.GitCommand, bool) {
	return gitCommandsIn(repository, t.source, t.dir)
}

// gitCommandsIn judges a text as if every git command in it ran in one repository.
func gitCommandsIn(repository classifier.Repository, text, dir string) ([]classifier.GitCommand, bool) {
	return classifier.GitCommands(classifier.Policy{Protect: true}, everywhere(repository), classifier.Request{Command: text, Dir: cmp.Or(dir, "/")})
}

type everywhere classifier.Repository

func (r everywhere) Find(classifier.Location) (classifier.Repository, error) {
	return classifier.Repository(r), nil
}
func (everywhere) Stat(string) classifier.PathKind { return classifier.Missing }
