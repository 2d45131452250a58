package agent

import (
	"context"
	"errors"
)

// Run refuses: on Windows the hook only denies, and needs no daemon.
func Run(context.Context, Options) error {
	return errors.New("the daemon does not run on Windows; the hook denies without one")
}
