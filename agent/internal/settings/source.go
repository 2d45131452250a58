package settings

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/home"
)

// Source holds the current Settings. It is safe for concurrent use.
type Source struct {
	Home home.Layout
	// Machine returns the memory that admission.pool is a share of, and the number of cores.
	Machine func() (memory int64, cores int)
	// Changed, if set, is called with each reload's result, in order.
	Changed func(*Settings)

	current atomic.Pointer[Settings]
	loading sync.Mutex
	stamp   atomic.Pointer[string] // of the files when they were last read
}

// Current returns the settings in force.
func (s *Source) Current() *Settings { return s.current.Load() }

// Config returns the config in force.
func (s *Source) Config() config.Config { return s.Current().Config }

// Load reads the files. If they have an error, what was in force stays, and Problem says why.
func (s *Source) Load() *Settings {
	s.loading.Lock()
	defer s.loading.Unlock()
	s.stamp.Store(new(s.readStamp()))
	loaded := &Settings{File: s.Home.Config()}
	loaded.Config, loaded.Problem = config.Load(s.Home)
	if old := s.Current(); old != nil && loaded.Problem != nil {
		loaded.Config = old.Config
	}
	loaded.Memory, loaded.Cores = s.Machine()
	loaded.Pool = loaded.Admission.Pool.Of(loaded.Memory)
	s.current.Store(loaded)
	if s.Changed != nil {
		s.Changed(loaded)
	}
	return loaded
}

// LoadIfEdited costs a stat of each file when nothing has changed.
func (s *Source) LoadIfEdited() {
	if s.readStamp() != *s.stamp.Load() {
		s.Load()
	}
}

func (s *Source) readStamp() string {
	var stamp strings.Builder
	for _, path := range s.Home.Configs {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamp.String()
}
