//go:build guest && linux

package containers

import (
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/testutil"
)

// A rig is a Watcher of one socket. A process with SESSION=a or SESSION=b in its environment is that session's.
type rig struct {
	*Watcher
	t       *testing.T
	options Options

	mu    sync.Mutex
	found []ownedContainer
}

type ownedContainer struct {
	*Container
	session string
}

func newRig(t *testing.T, socket string) *rig {
	r := &rig{t: t}
	r.options = Options{
		Sockets:  Places{Named: []string{"unix://" + socket}}.Sockets,
		MadeFile: filepath.Join(t.TempDir(), "made.json"),
		Log:      slog.New(slog.NewTextHandler(t.Output(), nil)),
		OwnerOf: func(p proc.Process) Owner {
			return []Owner{{}, {Session: "a"}, {Session: "b"}}[1+p.HasVariable([]string{"SESSION=a", "SESSION=b"})]
		},
		Found: func(run Run, owner Owner) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.found = append(r.found, ownedContainer{r.Track(run), owner.Session})
		},
	}
	r.Watcher = Open(r.options)
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) follow() *rig {
	r.t.Helper()
	r.SetWanted(true)
	testutil.Eventually(r.t, "the engine's events", func() bool { return len(r.Following()) == 1 })
	return r
}

// restart is the next daemon.
func (r *rig) restart() {
	r.Close()
	r.Watcher = Open(r.options)
}

// await takes the report of a container.
func (r *rig) await(name, session string) *Container {
	r.t.Helper()
	var c ownedContainer
	testutil.Eventually(r.t, "container "+name, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		i := slices.IndexFunc(r.found, func(c ownedContainer) bool { return c.Run().Name == name })
		if i >= 0 {
			c = r.found[i]
			r.found = slices.Delete(r.found, i, i+1)
		}
		return i >= 0
	})
	if c.session != session {
		r.t.Fatalf("%s is of session %s, want %s", name, c.session, session)
	}
	return c.Container
}

func (r *rig) wantNoOther() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.found {
		r.t.Errorf("%s was given to session %s", c.Run().Name, c.session)
	}
}

func isDone(c *Container) bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

func awaitDone(t *testing.T, c *Container) {
	t.Helper()
	testutil.Eventually(t, c.Run().Name+" to end", func() bool { return isDone(c) })
}
