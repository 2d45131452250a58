//go:build !unix

package hook

import (
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/home"
)

// findTargets finds none where there is no daemon to know the sessions.
func findTargets(home.Layout, []string, time.Time) []classifier.Target { return nil }
