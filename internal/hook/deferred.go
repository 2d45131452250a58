package hook

import (
	"os"
	"path/filepath"
	"time"

	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/home"
)

// deferContext serves a harness that drops what a hook says before a command:
// it keeps that in a file until the call returns. It returns what to say now.
func deferContext(layout home.Layout, c harness.Call, r *result) string {
	dir := filepath.Join(layout.State, "deferred")
	file := filepath.Join(dir, c.ID)
	switch {
	case c.Event == harness.AfterCommand:
		// Of two hook lines for one call, only the one that removes the file speaks.
		if earlier, err := os.ReadFile(file); err == nil && os.Remove(file) == nil {
			return addLine(string(earlier), r.Context)
		}
	case c.Event == harness.BeforeCommand && r.Context != "":
		removeStale(dir)
		if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(file, []byte(r.Context), 0o600) != nil {
			r.warn(r.Context) // then at least the user hears it
		}
		return ""
	}
	return r.Context
}

// removeStale clears away what was kept for calls that never ran, and for conversations that are over.
func removeStale(dir string) {
	entries, _ := os.ReadDir(dir) // there is none before the first call
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // the next call tries again
		}
	}
}
