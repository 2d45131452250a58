// Package protocol defines what clients and the daemon say to each other:
// one JSON object a line, over a Unix socket or a mailbox's FIFOs.
// Fields are only ever added, and both sides ignore those they do not know.
package protocol

import "time"

// Version rises when a request gains a meaning that an older daemon must not ignore.
const Version = 2

// Op is what a request asks for.
type Op string

// A connection carries one request and its replies, except that OpExit follows OpSubmit or OpAttach.
const (
	OpAgent    Op = "agent"    // Reply.Agent
	OpStop     Op = "stop"     // with Force
	OpHook     Op = "hook"     // with Hook; Reply.Jobs are those to tell the model about
	OpStatus   Op = "status"   // with Resource; Reply.Status
	OpJobs     Op = "jobs"     // with All and Limit; Reply.Jobs, with All in several replies, each but the last with More
	OpShow     Op = "show"     // with ID; Reply.Job
	OpWait     Op = "wait"     // with ID; Reply.Job once it is completed
	OpCancel   Op = "cancel"   // with ID; Reply.Job once it is completed
	OpReap     Op = "reap"     // with ID; Reply.Job
	OpEvidence Op = "evidence" // with Evidence; one or more Reply.Evidence, then the daemon closes
	OpSubmit   Op = "submit"   // with Submit; replies carry an Event. The same child is entered only once
	OpAttach   Op = "attach"   // with ID: a wrapper finds its job again
	OpSessions Op = "sessions" // Reply.Sessions
	OpKeep     Op = "keep"     // with ID; Reply.Job
	OpExtend   Op = "extend"   // with ID and For, which may be NoDeadline; Reply.Job
	OpClean    Op = "clean"    // with All and DryRun; Reply.Jobs are the orphans, once they have ended
	OpPause    Op = "pause"    // with For; Reply.Status
	OpResume   Op = "resume"   // Reply.Status
	OpFront    Op = "front"    // with ID: a waiter goes first; Reply.Job
	OpReport   Op = "report"   // with Since; Reply.Report
	OpPeers    Op = "peers"    // with PIDs; Reply.Peers
	OpLine     Op = "line"     // Reply.Line
	OpExit     Op = "exit"     // with Exit

	// OpBeginSession is OpHook from the harness itself, before it execs. Hook.Command stands for all its calls.
	OpBeginSession Op = "begin-session"
)

// Request is a client's message.
type Request struct {
	Version  int           `json:"version"`
	Release  string        `json:"release,omitempty"` // the client's
	Op       Op            `json:"op"`
	ID       string        `json:"id,omitempty"`
	Resource string        `json:"resource,omitempty"`
	All      bool          `json:"all,omitempty"`
	Limit    int           `json:"limit,omitempty"`
	For      time.Duration `json:"for,omitempty"`
	// Inotify has OpJobs count what each live job holds of it.
	Inotify bool `json:"inotify,omitempty"`
	// Since leaves out older jobs, for OpJobs and OpReport.
	Since  time.Time `json:"since,omitzero"`
	DryRun bool      `json:"dry_run,omitempty"`
	Force  bool      `json:"force,omitempty"`
	PIDs   []int     `json:"pids,omitempty"`
	// Override says that the caller has set ControlOverride.
	Override bool             `json:"override,omitempty"`
	Hook     *HookEvent       `json:"hook,omitempty"`
	Submit   *Submission      `json:"submit,omitempty"`
	Exit     *Exit            `json:"exit,omitempty"`
	Evidence *EvidenceRequest `json:"evidence,omitempty"`
}

// Submission enters a wrapper's held child as a job.
type Submission struct {
	Child       int      `json:"child"`              // in the wrapper's own pid namespace
	Resource    string   `json:"resource,omitempty"` // empty for `own`
	Label       string   `json:"label,omitempty"`
	Owner       string   `json:"owner,omitempty"`
	Command     []string `json:"command"`
	Digest      string   `json:"digest"` // of the whole argv, which Command may only begin
	Dir         string   `json:"dir"`
	ProjectRoot string   `json:"project_root,omitempty"`
	GitDir      string   `json:"git_dir,omitempty"`
	Call        string   `json:"call,omitempty"`
	Group       string   `json:"group,omitempty"`
	Log         string   `json:"log,omitempty"` // set by a detached wrapper

	// Masked says that the client, which knows its own files, has masked Label and Command. Otherwise the daemon does.
	Masked bool `json:"masked,omitempty"`
	// PipeIn and PipeOut are the inodes of stdin and stdout, where those are pipes.
	PipeIn   uint64   `json:"pipe_in,omitempty"`
	PipeOut  uint64   `json:"pipe_out,omitempty"`
	Checkout Checkout `json:"checkout,omitzero"`
	// Form and Family are as a Command's Digest and Family.
	Form   string `json:"form,omitempty"`
	Family string `json:"family,omitempty"`
	// First is a person's command: it goes ahead of every coding agent, and past a pause.
	First bool `json:"first,omitempty"`
	// IndexLocked says that the repository around Dir has an index.lock.
	IndexLocked bool `json:"index_locked,omitempty"`

	Wait *time.Duration `json:"wait,omitempty"` // nil waits without end

	// Flags may exceed a default, but no ceiling. Project can only tighten.
	Flags   Limits `json:"flags,omitzero"`
	Project Limits `json:"project,omitzero"`
}

// NoDeadline is what a user spells "none". Zero would leave the default in force.
const NoDeadline time.Duration = -1

// Limits are a job's wishes. Zero is not set. Sizes are spelled as in the config.
type Limits struct {
	Memory    string        `json:"memory,omitempty"`
	Deadline  time.Duration `json:"deadline,omitempty"`
	MaxGrowth string        `json:"max_growth,omitempty"`
	Cores     int           `json:"cores,omitempty"`
}

// Checkout is the git worktree around a command. It is zero outside one.
type Checkout struct {
	Repository string `json:"repository,omitempty"` // git's common directory, which worktrees share
	Worktree   string `json:"worktree,omitempty"`
	Branch     string `json:"branch,omitempty"`
}

// Exit is how a job's main process ended, as its parent saw it.
type Exit struct {
	Code    int   `json:"code"`
	Signal  int   `json:"signal,omitempty"`
	PeakRSS int64 `json:"peak_rss,omitempty"`
}

// Status is what a shell makes of the exit.
func (e Exit) Status() int {
	if e.Signal != 0 {
		return 128 + e.Signal
	}
	return e.Code
}

// Event tells a wrapper what to do next.
type Event string

// The events of a submitted job.
const (
	EventWaiting  Event = "waiting"  // Job has the place and reason, Jobs the holders
	EventAdmitted Event = "admitted" // release the child
	EventNested   Event = "nested"   // already inside Job: run at once
	EventStopping Event = "stopping" // the daemon is ending the job: Stop and Job's Explanation say why
	EventReturn   Event = "return"   // the wrapper is done; Job says how
)

// Reply is the daemon's message.
type Reply struct {
	Error    *Error         `json:"error,omitempty"`
	Event    Event          `json:"event,omitempty"`
	Stop     Outcome        `json:"stop,omitempty"`
	Notices  []string       `json:"notices,omitempty"` // one line each, for stderr
	Job      *Job           `json:"job,omitempty"`
	Jobs     []Job          `json:"jobs,omitempty"`
	Messages []string       `json:"messages,omitempty"` // whole lines for the model
	Line     string         `json:"line,omitempty"`     // for a status bar
	More     bool           `json:"more,omitempty"`
	Sessions []Session      `json:"sessions,omitempty"`
	Peers    *Peers         `json:"peers,omitempty"`
	Turn     *Turn          `json:"turn,omitempty"`
	Status   *Status        `json:"status,omitempty"`
	Report   *Report        `json:"report,omitempty"`
	Agent    *Agent         `json:"agent,omitempty"`
	Evidence *EvidenceReply `json:"evidence,omitempty"`
}

// Code classifies an Error.
type Code string

// The error codes.
const (
	CodeBadRequest  Code = "bad-request"
	CodeUnsupported Code = "unsupported" // the daemon is older than the client
	CodeNotFound    Code = "not-found"
	CodeForbidden   Code = "forbidden"
	CodeBusy        Code = "busy"
	CodeFault       Code = "fault"
)

// Error is the daemon's refusal.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }
