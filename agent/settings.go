//go:build unix

package agent

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/config"
)

// settings is the daemon's own config, which can be replaced while it runs.
type settings struct {
	loading sync.Mutex
	loaded  atomic.Pointer[loadedConfig]
}

type loadedConfig struct {
	config.Config
	pool    int64
	stamp   string // changes when a file does
	problem error  // why the files as they are now are not in force
}

func (s *settings) current() *loadedConfig { return s.loaded.Load() }

func (s *settings) queueLimits() queue.Limits {
	current := s.current()
	limits := queue.Limits{Pool: current.pool, Cores: runtime.NumCPU(), Capacity: map[string]int{}}
	for name, resource := range current.Admission.Resources {
		if resource.Capacity > 0 {
			limits.Capacity[name] = int(resource.Capacity)
		}
	}
	return limits
}

// loadSettings refuses a bad config, except in a daemon that some command is waiting for.
func (s *server) loadSettings() error {
	loaded := s.readConfig()
	if s.mode != OnDemand && loaded.problem != nil {
		return loaded.problem
	}
	s.warn("use the whole config", loaded.problem)
	s.settings.loaded.Store(loaded)
	return nil
}

func (s *server) readConfig() *loadedConfig {
	loaded := &loadedConfig{stamp: s.configStamp()}
	loaded.Config, loaded.problem = config.Load(s.home)
	memory, err := s.readMemory()
	s.warn("read the machine's memory", err)
	loaded.pool = loaded.Admission.Pool.Of(memory.Total)
	return loaded
}

// readMemory looks past the daemon's own limits where its jobs do not run under them.
func (s *server) readMemory() (cgroup.Memory, error) {
	if s.mode.shared() {
		return cgroup.ReadMachineMemory()
	}
	return cgroup.ReadMemory()
}

func (s *server) configStamp() string {
	var stamp strings.Builder
	for _, path := range s.home.Configs {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamp.String()
}

// reloadIfEdited spares the user of an on-demand daemon from knowing that there is one.
func (s *server) reloadIfEdited() {
	if s.mode == OnDemand && s.configStamp() != s.settings.current().stamp {
		s.reload()
	}
}

// reload keeps the old config if the new one is bad. Running jobs keep their limits.
func (s *server) reload() {
	s.settings.loading.Lock()
	defer s.settings.loading.Unlock()
	loaded := s.readConfig()
	if loaded.problem != nil {
		old := s.settings.current()
		loaded.Config, loaded.pool = old.Config, old.pool
		s.settings.loaded.Store(loaded)
		s.log.Error("config refused; the old one stays", "error", loaded.problem)
		return
	}
	s.warn("change the pool's limit", s.host.SetPool(backstop(loaded.pool)))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings.loaded.Store(loaded)
	s.queue.SetLimits(s.settings.queueLimits())
	s.dispatch()
	s.log.Info("config reloaded", "pool", loaded.pool)
}
