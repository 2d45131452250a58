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
	// Subagent is whose call it is about, and Job which job.
	Subagent string `json:"subagent,omitempty"`
	Job      string `json:"job,omitempty"`
	// Minor marks a message that is not worth holding up the end of a turn for.
	Minor bool `json:"minor,omitempty"`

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

// Outdate makes the messages about a job minor, because it has passed. It reports whether there were any.
func (n *News) Outdate(job string) bool {
	about := func(item Item) bool { return item.Job == job }
	if !slices.ContainsFunc(*n, about) {
		return false
	}
	*n = slices.Clone(*n)
	for i, item := range *n {
		(*n)[i].Minor = item.Minor || about(item)
	}
	return true
}

// A Listener is one hook that can carry news to a model.
type Listener struct {
	job.User
	Session, Owner, Call, Subagent string
	// Running are the other calls of its conversation, whose own hooks are still to come.
	Running []string
	// Last is true at the end of a turn.
	Last bool
}

// Hears reports whether news of a subagent's call is for this listener.
// A subagent may never call again, so the main conversation gets what is left at the end of its turn.
func (l Listener) Hears(subagent string) bool {
	return subagent == l.Subagent || l.Last && l.Subagent == ""
}

func (l Listener) takes(item Item) bool {
	if item.User != l.User || slices.Contains(l.Running, item.Call) {
		return false
	}
	ofConversation := item.Owner == l.Owner || l.Session != "" && item.Session == l.Session
	return l.Call != "" && item.Call == l.Call || ofConversation && l.Hears(item.Subagent)
}

// Take removes and returns what a listener is to deliver.
func (n *News) Take(listener Listener) (taken []Item) {
	var kept News
	for _, item := range *n {
		if listener.takes(item) {
			taken = append(taken, item)
		} else {
			kept = append(kept, item)
		}
	}
	*n = kept
	return taken
}
