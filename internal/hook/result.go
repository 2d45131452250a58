package hook

import (
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// A result is the answer to a call, with what the daemon is to know of it.
type result struct {
	harness.Answer
	records []protocol.Record
	// command is set in a session, for a command that is not denied.
	command  *protocol.Command
	decision classifier.Decision
	// others are the further denied git commands in a denied text. There may be more if othersCut.
	others    []verdict.Command
	othersCut bool
	settings  config.Config
	plan      plan
	policy    classifier.Policy // by which the text was judged
}

// isCheck reports whether the command is to wait for a turn.
func (r *result) isCheck() bool { return r.command != nil && r.command.Heavy }

// warn adds a line for the user, and inform one for the model.
func (r *result) warn(line string)   { r.Warning = addLine(r.Warning, line) }
func (r *result) inform(line string) { r.Context = addLine(r.Context, line) }

func addLine(text, line string) string {
	if text == "" || line == "" {
		return text + line
	}
	return text + "\n" + line
}

// unjudged reports a failure that kept the whole call from being judged.
func (r *result) unjudged(c harness.Call, cause error) {
	consequence := "Run `tollrun doctor`."
	if c.Event == harness.BeforeCommand || c.Event == harness.Unreadable {
		consequence = "The command runs as written, unchecked. " + consequence
	}
	r.fault(c, cause, consequence)
}

// fault shows and records a failure of tollrun's.
func (r *result) fault(c harness.Call, cause error, consequence string) {
	reason := reasonOf(cause)
	sentence := reason
	if !strings.HasSuffix(reason, ".") && !strings.HasSuffix(reason, "?") {
		sentence += "."
	}
	r.warn("tollrun: " + sentence + " " + consequence)
	r.record(c, protocol.Record{Kind: protocol.RecordFault, Reason: reason})
}

// reasonOf makes one line of an error.
func reasonOf(cause error) string {
	return display.Text(display.Cut(strings.ReplaceAll(cause.Error(), "\n", "; "), 1000))
}
