package hook

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// An outage is a time in which no daemon answers. Each conversation hears once that one has
// begun and once that it is over, and in between it has a file that holds the cause.
type outage struct {
	file  string
	cause cause // empty while the conversation knows of none
}

// A cause says how the daemon failed, and so how to try it again without a wait.
type cause string

const (
	stopped cause = "stopped" // its process shows when it goes on
	slow    cause = "slow"    // only a question does, and that takes time
	silent  cause = "silent"  // slow, also for a check, which waits far longer
	absent  cause = "absent"  // trying fails at once
)

// briefly is how long a conversation that knows of an outage waits for an answer.
const briefly = 100 * time.Millisecond

func (o outage) causeOf(failure error, check bool) cause {
	halt, halted := errors.AsType[*client.StoppedError](failure)
	switch {
	case halted && halt.Silent == 0:
		return stopped
	case !halted && !errors.Is(failure, errTooSlow):
		return absent
	case check || o.cause == silent:
		return silent
	}
	return slow
}

func outageOf(layout home.Layout, c harness.Call) outage {
	file := filepath.Join(layout.State, "outages", protocol.DigestArgv([]string{c.Harness, c.Session, c.Subagent}))
	text, _ := os.ReadFile(file) // there is usually none
	return outage{file, cause(text)}
}

// tell gives the user and the model the news, if the daemon's answer or failure is any.
func (o outage) tell(r *result, failure error) {
	var line string
	switch {
	case failure == nil:
		// Of two hooks at once, only the one that removes the file speaks.
		if o.cause != "" && os.Remove(o.file) == nil {
			line = "tollrun: the daemon answers again. Checks take turns, and commands have limits."
		}
	case o.note(o.causeOf(failure, r.isCheck())):
		line = fmt.Sprintf("tollrun is NOT guarding this machine: %s. Commands are still denied, but each runs without waiting for its turn and "+
			"with no limits, so a large one can run the machine out of memory. Run `tollrun doctor`. tollrun will say when it is back.",
			strings.TrimSuffix(reasonOf(failure), "."))
	}
	r.warn(line)
	r.inform(line)
}

// note keeps the cause, and reports whether the outage is news. Where no file can be written, it always is.
func (o outage) note(now cause) (news bool) {
	if o.cause != "" {
		if now != o.cause {
			_ = os.WriteFile(o.file, []byte(now), 0o600) // at worst the next call waits a little
		}
		return false
	}
	removeStale(filepath.Dir(o.file))
	_ = os.MkdirAll(filepath.Dir(o.file), 0o700) // if it fails, so does the next step
	file, err := os.OpenFile(o.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return !errors.Is(err, os.ErrExist)
	}
	defer file.Close()
	if _, err := file.WriteString(string(now)); err != nil {
		_ = os.Remove(o.file) // an empty one would never be taken for an outage, nor removed
	}
	return true
}
