//go:build unix

package containers

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/moby/moby/api/types/container"
	moby "github.com/moby/moby/client"
)

// Usage is what a container takes. Like a job's, its Memory has no page cache.
type Usage struct {
	Memory, Swapped int64
	CPU             time.Duration
}

// remoteUsage is the engine's last word on a container whose cgroup we cannot see, as under Docker Desktop.
type remoteUsage struct {
	Usage
	asking   bool
	answered time.Time
}

// Usage never waits for the engine.
func (c *Container) Usage() Usage {
	if dir := c.Run().Cgroup; dir != "" {
		return readCgroup(dir)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A Podman container without a cgroup stays in the job that started it, and counts there.
	if !c.remote.asking && time.Since(c.remote.answered) > time.Second && !c.engine.podman.Load() {
		c.remote.asking = true
		go c.askForUsage()
	}
	return c.remote.Usage
}

func (c *Container) askForUsage() {
	ctx, cancel := context.WithTimeout(c.engine.watcher.ctx, patience)
	defer cancel()
	var stats container.StatsResponse
	err := c.engine.call(ctx, func(ctx context.Context, api *moby.Client) error {
		answer, err := api.ContainerStats(ctx, c.Run().ID, moby.ContainerStatsOptions{})
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		return json.NewDecoder(io.LimitReader(answer.Body, 1<<20)).Decode(&stats)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remote.asking, c.remote.answered = false, time.Now()
	if err == nil {
		c.remote.Usage = memoryUsage(func(key string) int64 { return int64(stats.MemoryStats.Stats[key]) })
		c.remote.CPU = time.Duration(stats.CPUStats.CPUUsage.TotalUsage)
	}
}

// memoryUsage reads the keys of memory.stat, on cgroup v2 or else v1.
func memoryUsage(stat func(key string) int64) Usage {
	shmem := max(stat("shmem"), stat("total_shmem"))
	return Usage{Memory: max(stat("anon"), stat("total_rss")) + shmem, Swapped: stat("total_swap")}
}
