package protocol

import (
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/verdict"
)

// RecordKind is what a Record tells of.
type RecordKind string

// The kinds of record.
const (
	RecordDenial   RecordKind = "denial"
	RecordRewrite  RecordKind = "rewrite"
	RecordOverride RecordKind = "override"
	RecordFault    RecordKind = "fault"
	// RecordPass is a text with "git" in it that was judged and let through. It is
	// never stored: it tells a later, allowed command from a denial that did not hold.
	RecordPass RecordKind = "pass"
)

// Record is one decision of the hook, or one fault that let a command run as written.
type Record struct {
	ID         string     `json:"id"` // random: a record may arrive both by socket and by spool
	Kind       RecordKind `json:"kind"`
	Time       time.Time  `json:"time"`
	PID        int        `json:"pid"` // the writer's
	Adapter    string     `json:"adapter,omitempty"`
	Session    string     `json:"session,omitempty"`
	Call       string     `json:"call,omitempty"`
	Classifier string     `json:"classifier,omitempty"`
	Rule       string     `json:"rule,omitempty"`
	Command    string     `json:"command,omitempty"`
	Dir        string     `json:"dir,omitempty"`
	Argv       []string   `json:"argv,omitempty"` // of the denied or overridden git command
	Exact      bool       `json:"exact,omitempty"`
	GitDir     string     `json:"git_dir,omitempty"`
	Reason     string     `json:"reason,omitempty"` // a fault's cause, or an override's variable

	// Masked says that Command is no longer the call's text, but the command concerned without its secrets.
	Masked bool `json:"masked,omitempty"`
	// Text is the whole text of an allowed call, of which Command is the part concerned. It is never stored.
	Text string `json:"text,omitempty"`
	// DirGuessed says that the denied command may start elsewhere than in Dir, as after a cd.
	DirGuessed bool `json:"dir_guessed,omitempty"`
	// Others are the further git commands in a denied text that a rule denies. OthersCut says that there may be more.
	Others    []verdict.Command `json:"others,omitempty"`
	OthersCut bool              `json:"others_cut,omitempty"`

	// Policy is the one behind a denial, so that the daemon sorts execs by the same.
	Policy *classifier.Policy `json:"policy,omitempty"`
}

// ExperimentPrefix begins the word of an experiment, so that it matches no real command.
const ExperimentPrefix = "tollrun-canary-"

// EvidenceRequest asks for the records behind an audit, or for an observer.
type EvidenceRequest struct {
	Since time.Time `json:"since,omitzero"`
	// Newest, if set, asks for only that many denials and no notes.
	Newest int `json:"newest,omitempty"`
	// Observe is a word that every command of an experiment contains. The daemon
	// answers at once, and again with what it saw after any second request.
	// The experiment's records stay out of the store.
	Observe string `json:"observe,omitempty"`
}

// EvidenceReply is one part of the answer.
type EvidenceReply struct {
	Lines       []verdict.Line `json:"lines,omitempty"`
	Observation *Observation   `json:"observation,omitempty"`
}

// Observation is what the daemon saw beneath the process that asked.
type Observation struct {
	Observer verdict.Observer `json:"observer"`
	Missing  string           `json:"missing,omitempty"` // why there is no stronger one
	Records  []Record         `json:"records,omitempty"`
	Hooks    []int            `json:"hooks,omitempty"` // the PID, as in its records, of each hook that was traced
	Git      []string         `json:"git,omitempty"`   // the path of each git that was traced
	Lost     uint64           `json:"lost,omitempty"`
}

// MentionsOverride reports whether a shell text may set a variable that switches a rule off.
func MentionsOverride(text string) bool { return strings.Contains(text, "_ALLOW_") }
