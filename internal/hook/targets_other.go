//go:build !unix

package hook

import (
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/home"
)

// findTargets is nil where there is no daemon to know the sessions.
func findTargets(home.Layout) func([]string) []classifier.Target { return nil }
