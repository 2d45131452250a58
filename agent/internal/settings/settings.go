// Package settings is the daemon's own config, and the limits that follow from it.
package settings

import (
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/config"
)

// Settings is one reading of the config. It never changes: a reload makes a new one.
type Settings struct {
	config.Config
	File  string // the one to edit
	Pool  int64  // in bytes
	Cores int
	// Problem says why the files, as they are now, are not in force.
	Problem error
}

// QueueLimits is the queue's part.
func (c *Settings) QueueLimits() queue.Limits {
	limits := queue.Limits{Pool: c.Pool, Cores: c.Cores, Capacity: map[string]int{}}
	for name, resource := range c.Admission.Resources {
		if resource.Capacity > 0 {
			limits.Capacity[name] = int(resource.Capacity)
		}
	}
	return limits
}
