//go:build unix

package agent

import (
	"os"
	"runtime/debug"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
)

// idleOrReload returns when the daemon is to exit.
func (d *daemon) idleOrReload(hangups <-chan os.Signal) {
	const trimAfter = 2 * time.Second
	idle, trim := time.NewTimer(time.Hour), time.NewTimer(trimAfter)
	unreachable := d.watchSocket()
	stranded := false // no client can find this daemon any more
	d.checkIdle()
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-hangups:
			d.takeHandover()
			d.settings.Load()
		case <-trim.C:
			debug.FreeOSMemory()
		case <-unreachable:
			if loop.Read(d.loop, (*scheduler.Scheduler).Load).Stopping {
				unreachable = nil
				continue
			}
			if d.handOver() {
				return
			}
			unreachable, stranded = nil, true
			d.checkIdle()
		case <-d.maybeIdle:
			idle.Stop()
			load, quiet := loop.Read(d.loop, (*scheduler.Scheduler).Load), d.server.Connections() == 0
			if quiet && stranded && load.Jobs == 0 {
				return
			}
			// The next caller may start one without the limit.
			if quiet && load.Idle() && d.inherited.Cramped && d.served.Load() && !d.evidence.Busy() {
				return
			}
			if quiet {
				trim.Reset(trimAfter)
			}
			if quiet && load.Idle() {
				idle.Reset(time.Duration(d.settings.Current().Jobs.IdleExit))
			}
		case <-idle.C:
			if d.evidence.Busy() || d.server.Connections() > 0 { // a status bar does not say when it leaves
				idle.Reset(time.Second)
			} else if d.mode == OnDemand && loop.Read(d.loop, (*scheduler.Scheduler).Load).Idle() {
				return
			}
		}
	}
}

func (d *daemon) clientLeft(asked bool) {
	if asked {
		d.served.Store(true)
	}
	d.checkIdle()
}

func (d *daemon) checkIdle() {
	select {
	case d.maybeIdle <- struct{}{}:
	default:
	}
}

// watchSocket returns a channel that is closed once the socket was deleted. The daemon would otherwise block its successor.
func (d *daemon) watchSocket() <-chan struct{} {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil
	}
	for _, path := range []string{d.home.Socket, d.home.AgentLock()} {
		_ = watcher.Add(path) // not every system can watch a socket
	}
	unreachable := make(chan struct{})
	go func() {
		defer watcher.Close()
		for d.server.Reachable() {
			select {
			case <-d.ctx.Done():
				return
			case <-watcher.Events:
			case err := <-watcher.Errors:
				d.warn("watch the socket", err)
			}
		}
		close(unreachable)
	}()
	return unreachable
}
