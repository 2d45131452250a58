package session

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

// maxNews bounds what waits for conversations that may never come back.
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

// Add appends an item, and drops the oldest beyond the bound.
func (n *News) Add(item Item) {
	*n = append(slices.Clip((*n)[max(len(*n)+1-maxNews, 0):]), item)
}

// Take removes and returns what a hook of this conversation is to deliver.
func (n *News) Take(user job.User, session, owner, call string) (taken []Item) {
	var kept News
	for _, item := range *n {
		if item.User == user && (item.Owner == owner || call != "" && item.Call == call || session != "" && item.Session == session) {
			taken = append(taken, item)
		} else {
			kept = append(kept, item)
		}
	}
	*n = kept
	return taken
}
