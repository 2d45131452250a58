package protocol

// Moment is the point in a conversation at which the hook ran.
type Moment string

// The moments, with what the daemon's reply lists in Jobs.
const (
	SessionStart Moment = "session-start"
	BeforeCall   Moment = "before-call"
	AfterCall    Moment = "after-call"  // live jobs and stopped adopted trees not yet told of
	Stop         Moment = "stop"        // live jobs not yet reminded of, and stopped adopted trees not yet told of
	SessionEnd   Moment = "session-end" // nothing: its jobs stay under their deadlines
	NoMoment     Moment = ""            // records from a wrapper or a spool: the sender's parent is no harness
)

// HookEvent is one run of the hook.
type HookEvent struct {
	Moment  Moment   `json:"moment,omitempty"`
	Adapter string   `json:"adapter,omitempty"`
	Session string   `json:"session,omitempty"`
	Call    string   `json:"call,omitempty"`
	Mailbox string   `json:"mailbox,omitempty"` // a directory of the caller's that the daemon is to serve
	Records []Record `json:"records,omitempty"`

	// Subagent is the harness's id for the subagent whose event this is. It is empty for the main conversation.
	Subagent string `json:"subagent,omitempty"`

	// MovedOn, before a call, says that the earlier ones have returned: Codex runs
	// no hook when a call yields. The reply then lists what AfterCall would.
	MovedOn bool `json:"moved_on,omitempty"`

	// Harness is set by a hook line that begins a session.
	Harness *Harness `json:"harness,omitempty"`
	// Command comes with Harness before a call that is not denied.
	Command *Command `json:"command,omitempty"`
	// Exit is the call's status, after a call, where the harness tells it.
	Exit *int `json:"exit,omitempty"`
}

// Owner names the conversation as a job's Owner does.
func (e HookEvent) Owner() string { return ConversationOwner(e.Adapter, e.Session) }

// ConversationOwner joins a harness and its conversation.
func ConversationOwner(adapter, session string) string {
	if session == "" {
		return adapter
	}
	return adapter + ":" + session
}
