package session

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

// maxNews bounds, for each user, what waits for conversations that may never come back.
const maxNews = 256

// Item is one thing that a conversation has yet to hear. The store keeps it as JSON.
type Item struct {
	job.User
	// It goes to the first hook that has this owner, or this call.
	Owner string `json:"owner"`
	Call  string `json:"call,omitempty"`
	// Session, if set, lets any conversation of that harness take it.
	Session string `json:"session,omitempty"`

	// One of these is set.
	Stopped *protocol.Job `json:"stopped,omitempty"`
	Message string        `json:"message,omitempty"`
}

// News holds the items, oldest first. Each is delivered once.
type News []Item

// Add appends an item. Beyond the bound it drops its user's oldest message, or else the oldest stop.
// It never writes to the old slice, so copies may share that.
func (n *News) Add(item Item) {
	count, drop := 0, -1
	for i, other := range *n {
		if other.User != item.User {
			continue
		}
		count++
		if drop < 0 || (*n)[drop].Stopped != nil && other.Stopped == nil {
			drop = i
		}
	}
	if count < maxNews {
		*n = append(slices.Clip(*n), item)
	} else {
		*n = slices.Concat((*n)[:drop], (*n)[drop+1:], News{item})
	}
}

// Take removes and returns what a hook of this conversation is to deliver. It leaves
// the items of the calls in running: subagents share a conversation, and each must hear of its own.
func (n *News) Take(user job.User, session, owner, call string, running []string) (taken []Item) {
	var kept News
	for _, item := range *n {
		if item.User == user && !slices.Contains(running, item.Call) && (item.Owner == owner || call != "" && item.Call == call || session != "" && item.Session == session) {
			taken = append(taken, item)
		} else {
			kept = append(kept, item)
		}
	}
	*n = kept
	return taken
}
