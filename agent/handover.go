//go:build unix

package agent

import (
	"os"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
)

// handOver makes way for a daemon that clients can reach. If the state directory was
// deleted, that one has a new store, so the jobs are left for it in a file. It reports
// false if that failed: this daemon must then see its jobs to their end.
func (d *daemon) handOver() bool {
	const removalTime = 200 * time.Millisecond // rm -r is not done when the socket goes
	time.Sleep(removalTime)
	ours, _ := d.lock.Stat()
	if now, err := os.Stat(d.home.AgentLock()); err == nil && os.SameFile(ours, now) {
		if _, err := os.Stat(d.home.Store()); err == nil {
			return true
		}
	}
	if loop.Read(d.loop, (*scheduler.Scheduler).Load).Jobs == 0 {
		return true
	}
	d.loop.Flush()
	err := os.MkdirAll(d.home.State, 0o700)
	var file string
	if err == nil {
		file, err = d.store.HandOver()
	}
	if err != nil {
		d.warn("hand the jobs over", err)
		return false
	}
	d.loop.Post(scheduler.Exiting{})

	// One that already runs takes the file at SIGHUP. It must have done so before our wrappers turn to it.
	conn, err := client.DialSocket(d.home.Socket)
	if err != nil {
		return true
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(client.Patience))
	if reply, err := conn.Call(protocol.Request{Op: protocol.OpAgent}); err == nil && syscall.Kill(reply.Agent.PID, syscall.SIGHUP) == nil {
		for start := time.Now(); time.Since(start) < client.Patience; time.Sleep(removalTime) {
			if _, err := os.Stat(file); err != nil {
				break
			}
		}
		time.Sleep(removalTime)
	}
	return true
}

func (d *daemon) takeHandover() {
	handed, err := d.store.TakeHandover()
	d.warn("take over another daemon's jobs", err)
	if len(handed.Jobs) > 0 {
		d.takeOver(handed)
	}
}

func (d *daemon) takeOver(live store.Live) {
	if len(live.Jobs) > 0 || len(live.State.Sessions) > 0 {
		d.watchdog.arm()
	}
	d.runner.Recover(live.Jobs, live.State)
	d.server.ReopenMailboxes(live.Jobs)
}
