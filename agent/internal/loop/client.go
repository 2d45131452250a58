package loop

import (
	"context"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Client receives the scheduler's replies to one connection.
type Client struct {
	ID      scheduler.Client
	Replies chan protocol.Reply
}

// Connect returns a new client. Call Disconnect when it is done.
func (l *Loop) Connect() *Client {
	// Room for one event of each kind: a new place is only sent to an empty channel.
	c := &Client{ID: scheduler.Client(l.lastClient.Add(1)), Replies: make(chan protocol.Reply, 4)}
	l.clients.Store(c.ID, c)
	return c
}

// Disconnect drops later replies, and tells the scheduler.
func (l *Loop) Disconnect(c *Client) {
	l.clients.Delete(c.ID)
	l.Post(scheduler.Disconnected{Client: c.ID})
}

// Deliver never blocks, so a client that is stopped delays nobody.
func (l *Loop) Deliver(reply scheduler.Reply) {
	found, ok := l.clients.Load(reply.To)
	if !ok {
		return
	}
	if replies := found.(*Client).Replies; reply.Event != protocol.EventWaiting || len(replies) == 0 {
		select {
		case replies <- reply.Reply:
		default:
		}
	}
}

// Ask posts the event that ask makes, and returns the first reply. It gives up when ctx ends.
func (l *Loop) Ask(ctx context.Context, ask func(scheduler.Client) scheduler.Event) (protocol.Reply, error) {
	c := l.Connect()
	defer l.Disconnect(c)
	l.Post(ask(c.ID))
	select {
	case reply := <-c.Replies:
		return reply, nil
	case <-ctx.Done():
		return protocol.Reply{}, ctx.Err()
	}
}
