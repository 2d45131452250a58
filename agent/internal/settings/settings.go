// Package settings is the daemon's own config, and the limits that follow from it.
package settings

import (
	"cmp"

	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/config"
)

// Settings is one reading of the config. It never changes: a reload makes a new one.
type Settings struct {
	config.Config
	File string // the one to edit
	// Memory is all that the machine or container has, and Pool what the user lets jobs have of it, or 0.
	Memory, Pool int64
	Cores        int
	// Problem says why the files, as they are now, are not in force.
	Problem error
}

// JobMemory is what a job's limit is a share of.
func (c *Settings) JobMemory() int64 { return cmp.Or(c.Pool, c.Memory) }

// Fixed reports whether the user has set a resource's capacity.
func (c *Settings) Fixed(resource string) bool { return c.Admission.Resources[resource].Capacity > 0 }

// QueueLimits is the queue's part.
func (c *Settings) QueueLimits() queue.Limits {
	limits := queue.Limits{Cores: c.Cores, Capacity: map[string]int{}}
	for name, resource := range c.Admission.Resources {
		if resource.Capacity > 0 {
			limits.Capacity[name] = int(resource.Capacity)
		}
	}
	return limits
}
