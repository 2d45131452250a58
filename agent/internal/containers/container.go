//go:build unix

package containers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	moby "github.com/moby/moby/client"

	"github.com/tollrun/tollrun/internal/proc"
)

// A Run is a container from one start to its stop, with the engine's own restarts in between. It is stored.
type Run struct {
	Socket string `json:"socket"`
	ID     string `json:"id"`
	Name   string `json:"name"`
	Image  string `json:"image"`
	// Stack is the same for containers that need one another.
	Stack string `json:"stack,omitempty"`
	Ports []int  `json:"ports,omitempty"` // published, TCP
	// Detached says that it was asked to outlive its client.
	Detached bool `json:"detached,omitempty"`

	// Started and Restarts are the engine's. They tell this run from one that somebody else began.
	Started  string `json:"started"`
	Restarts int    `json:"restarts,omitempty"`

	// Main and Cgroup are zero if the container has no cgroup that we can see.
	Main   proc.Process `json:"main,omitzero"`
	Cgroup string       `json:"cgroup,omitempty"`
}

// A Container is a Run that a session owns.
type Container struct {
	engine *engine
	done   chan struct{}

	mu     sync.Mutex
	run    Run
	remote remoteUsage
}

// Run describes the container as it was last seen.
func (c *Container) Run() Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.run
}

// Done is closed once the run is over.
func (c *Container) Done() <-chan struct{} { return c.done }

// stackPorts lists the published ports of the container and of the others in its stack.
func (c *Container) stackPorts() (ports []int) {
	stack := c.Run().Stack
	for _, other := range c.engine.containers() {
		if run := other.Run(); other == c || stack != "" && run.Stack == stack {
			ports = append(ports, run.Ports...)
		}
	}
	return ports
}

// Stop is `docker stop`: the container's own stop signal, and a kill after the
// grace. Unlike a signal of ours, that also keeps the engine from restarting it.
func (c *Container) Stop(grace time.Duration) error {
	ctx, cancel := context.WithTimeout(c.engine.watcher.ctx, grace+patience)
	defer cancel()
	// The user may have started it anew while no events arrived.
	running, err := c.inspect(ctx)
	if running && err == nil {
		err = c.engine.call(ctx, func(ctx context.Context, api *moby.Client) error {
			_, err := api.ContainerStop(ctx, c.Run().ID, moby.ContainerStopOptions{Timeout: new(int((grace + time.Second - 1) / time.Second))})
			return err
		})
	}
	if !c.refresh() || err == nil {
		return nil
	}
	return fmt.Errorf("stop container %s: %w", c.Run().Name, err)
}

// refresh asks the engine about the container, and reports whether the run may still go on.
func (c *Container) refresh() bool {
	ctx, cancel := context.WithTimeout(c.engine.watcher.ctx, patience)
	defer cancel()
	running, _ := c.inspect(ctx) // the events say when an engine is back
	return running
}

// inspect ends the run if it is over. A container has died with its engine, unless its main process lives.
func (c *Container) inspect(ctx context.Context) (running bool, err error) {
	c.engine.inspecting.Lock()
	defer c.engine.inspecting.Unlock()
	select {
	case <-c.done:
		return false, nil
	default:
	}
	run := c.Run()
	var found moby.ContainerInspectResult
	err = c.engine.call(ctx, func(ctx context.Context, api *moby.Client) (err error) {
		found, err = api.ContainerInspect(ctx, run.ID, moby.ContainerInspectOptions{})
		return err
	})
	state := found.Container.State
	if err == nil && state == nil {
		err = errors.New("the engine does not tell its state")
	}
	switch {
	case errdefs.IsNotFound(err):
	case err != nil && run.Started != "" && (run.Main.Alive() || !moby.IsErrConnectionFailed(err)):
		return true, err
	case err != nil, !state.Running && !state.Restarting:
	case run.Started == "" || state.StartedAt == run.Started || found.Container.RestartCount > run.Restarts:
		c.update(found.Container)
		return true, nil
	}
	c.end()
	return false, nil
}

func (c *Container) update(found container.InspectResponse) {
	main, cgroup := locate(found.State.Pid, c.Run().ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	if found.State.Restarting {
		return // the count has moved already, and the time has not
	}
	c.run.Started, c.run.Restarts = found.State.StartedAt, found.RestartCount
	c.run.Main, c.run.Cgroup = main, cgroup
	if found.NetworkSettings != nil {
		c.run.Ports = publishedPorts(found.NetworkSettings.Ports)
	}
}

func (c *Container) end() {
	id := c.Run().ID
	c.engine.mu.Lock()
	if c.engine.tracked[id] == c {
		delete(c.engine.tracked, id)
	}
	c.engine.mu.Unlock()
	close(c.done)
}

func publishedPorts(all network.PortMap) (ports []int) {
	for inner, bindings := range all {
		for _, binding := range bindings {
			if port, err := strconv.Atoi(binding.HostPort); err == nil && inner.Proto() == network.TCP {
				ports = append(ports, port)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
