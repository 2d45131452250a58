//go:build unix

package containers

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// mostMade bounds the list, since a container may be removed while no daemon listens.
const mostMade = 512

// madeList has the containers that sessions made. Only these can be a session's
// when it starts them again: any other is the user's, whoever starts it.
type madeList struct {
	file string
	log  *slog.Logger

	mu   sync.Mutex
	list []subject // oldest first
}

func openMadeList(file string, log *slog.Logger) *madeList {
	m := &madeList{file: file, log: log}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &m.list)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("cannot read which containers sessions made; those that are stopped are now nobody's", "file", file, "error", err)
	}
	return m
}

func (m *madeList) find(id string) (subject, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := m.index(id); i >= 0 {
		return m.list[i], true
	}
	return subject{}, false
}

func (m *madeList) add(s subject) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.index(s.ID) < 0 {
		m.list = append(m.list[max(len(m.list)+1-mostMade, 0):], s)
		m.save()
	}
}

func (m *madeList) forget(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := m.index(id); i >= 0 {
		m.list = slices.Delete(m.list, i, i+1)
		m.save()
	}
}

func (m *madeList) index(id string) int {
	return slices.IndexFunc(m.list, func(s subject) bool { return s.ID == id })
}

func (m *madeList) save() {
	text, err := json.Marshal(m.list)
	if err == nil {
		err = os.WriteFile(m.file+".new", text, 0o600)
	}
	if err == nil {
		err = os.Rename(m.file+".new", m.file)
	}
	if err != nil {
		m.log.Warn("cannot save which containers sessions made", "error", err)
	}
}
