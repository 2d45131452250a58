package hook

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness"
)

// flags are what a hook line says.
type flags struct {
	adapter harness.Harness
	// session puts the children of the hook's parent under the daemon's limits.
	session bool
	// wait is how long the harness lets the hook block. Zero means that it cannot wait.
	wait time.Duration
	// refused is true where the line asks for a session, and a person's shell ran it.
	refused bool
	// explains is true for `explain`, which leaves no trace, and shows all that the rewrite can do.
	explains bool
}

// parseFlags returns an adapter even with an error, because the error has to be told in some dialect.
// It is written out since package flag prints and exits by itself, and cobra costs too much here.
func parseFlags(args []string) (f flags, err error) {
	var adapter string
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		if !joined && (name == "--adapter" || name == "--wait") && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case name == "--adapter":
			adapter = value
		case name == "--session" && !joined:
			f.session = true
		case name == "--wait":
			var bad error
			f.wait, bad = config.ParseDuration(value)
			if bad != nil {
				err = errors.Join(err, fmt.Errorf("--wait: %w", bad))
			}
		default:
			err = errors.Join(err, fmt.Errorf("the hook takes --adapter NAME, --session and --wait DURATION, not %q", args[i]))
		}
	}
	var unknown error
	f.adapter, unknown = harness.Find(adapter)
	if unknown != nil {
		f.adapter = harness.Fallback()
	}
	f.session = f.session && hasDaemon
	return f, errors.Join(err, unknown)
}
