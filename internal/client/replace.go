package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

// Retry reports whether a request that failed is worth sending again: the daemon went away, as an idle
// one may just as a client connects, or it was outdated and has now been replaced. Otherwise it says why not.
func (c Client) Retry(failure error) (again bool, _ error) {
	if refusal, ok := errors.AsType[*protocol.Error](failure); !ok || refusal.Code != protocol.CodeUnsupported {
		return Dropped(failure), failure
	}
	for deadline := time.Now().Add(Patience); ; time.Sleep(20 * time.Millisecond) {
		running, pid, err := c.identify()
		switch {
		case err != nil:
			return errors.Is(err, ErrNoAgent) || Dropped(err), failure
		case running.Protocol > protocol.Version || running.Protocol == protocol.Version && running.Version == version.Release:
			return true, failure // another client has replaced it
		case running.Mode != "on-demand":
			err = errors.New("upgrade it and restart it, as with `sudo systemctl restart tollrund`; its jobs are kept")
		case pid == 0:
			err = errors.New("run `tollrun status` outside any sandbox or container, which replaces it and keeps its jobs")
		default:
			if err = startDaemon(c.Home, deadline, pid); err == nil {
				return true, failure
			} else if errors.Is(err, errStarting) && time.Now().Before(deadline) {
				continue
			}
		}
		return false, fmt.Errorf("the %s daemon is release %s, which is too old for this tollrun (%s): %w", running.Mode, running.Version, version.Release, err)
	}
}

// identify asks the daemon about itself, which every release answers. The pid is the kernel's word, or 0.
func (c Client) identify() (running *protocol.Agent, pid int, err error) {
	conn, err := c.Dial()
	if err != nil {
		return nil, 0, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Patience)) // fails only on a closed connection, as Call then does
	reply, err := conn.Call(protocol.Request{Op: protocol.OpAgent})
	if err == nil && reply.Agent == nil {
		err = protocol.ErrMalformed
	}
	return reply.Agent, PID(conn), err
}
