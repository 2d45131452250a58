package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// Bounds on the text that a job keeps.
const (
	MaxName    = 200
	MaxPath    = 4096
	maxCommand = 4096
)

// Record is a job as the store keeps it. Later releases must go on reading its JSON.
type Record struct {
	Facts `json:"job"`
	Life  Life `json:"life"`
	// Run is only needed until the job is completed, and is not stored after that.
	Run Run `json:"run,omitzero"`
}

// Facts are what stays in the history.
type Facts struct {
	ID   string        `json:"id"`
	Kind protocol.Kind `json:"kind,omitempty"`
	User
	UserName string `json:"user"`
	Owner    string `json:"owner"`
	Session  string `json:"session,omitempty"`
	Parent   string `json:"parent,omitempty"`

	Label       string   `json:"label"`
	Command     []string `json:"command,omitempty"`
	Dir         string   `json:"dir,omitempty"`
	ProjectRoot string   `json:"project_root,omitempty"`
	Repository  string   `json:"repository,omitempty"`
	Worktree    string   `json:"worktree,omitempty"`
	Branch      string   `json:"branch,omitempty"`
	Log         string   `json:"log,omitempty"`
	PID         int      `json:"pid,omitempty"`
	Resource    string   `json:"resource,omitempty"`

	Created  time.Time `json:"created"`
	Started  time.Time `json:"started,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// Waited is the time in the queue and under a pause. WaitedFor is the last reason for it.
	Waited    time.Duration `json:"waited,omitempty"`
	WaitedFor string        `json:"waited_for,omitempty"`
	Pauses    int           `json:"pauses,omitempty"`

	Containment    string  `json:"containment"`
	MemoryLimit    int64   `json:"memory_limit,omitempty"`
	MemoryEnforced bool    `json:"memory_enforced"`
	Memory         int64   `json:"memory,omitempty"`
	Swapped        int64   `json:"swapped,omitempty"`
	PeakMemory     int64   `json:"peak_memory,omitempty"`
	CPUSeconds     float64 `json:"cpu_seconds,omitempty"`
	Ports          []int   `json:"ports,omitempty"`
	Cores          int     `json:"cores,omitempty"`

	Orphan      bool     `json:"orphan,omitempty"`
	Kept        bool     `json:"kept,omitempty"`
	Explanation string   `json:"explanation,omitempty"`
	Notes       []string `json:"notes,omitempty"`
	Git         *Git     `json:"git,omitempty"`
	// Decisions are its last freezes and its kill for want of memory.
	Decisions []protocol.Decision `json:"decisions,omitempty"`
}

// Git is what was observed in a git job's repository.
type Git struct {
	Dir            string   `json:"dir"`
	Fetches        int      `json:"fetches"`
	FetchesCounted bool     `json:"fetches_counted"`
	MaxFetches     int      `json:"max_fetches,omitempty"`
	Growth         int64    `json:"growth"`
	MaxGrowth      int64    `json:"max_growth"`
	NewPacks       int      `json:"new_packs"`
	Locks          []string `json:"locks,omitempty"`
	TemporaryPacks []string `json:"temporary_packs,omitempty"`
}

// Packs is the size of a repository's pack directory.
type Packs struct {
	Bytes int64 `json:"bytes"`
	Count int   `json:"count"`
}

// Run is what a later daemon needs to take a job over.
type Run struct {
	Boot    string       `json:"boot,omitempty"`
	Main    proc.Process `json:"main,omitzero"`
	Wrapper proc.Process `json:"wrapper,omitzero"`
	Tree    string       `json:"tree,omitempty"`
	InPlace bool         `json:"in_place,omitempty"` // it stays in its parent's cgroup
	Limits  Limits       `json:"limits,omitzero"`
	Packs   Packs        `json:"packs,omitzero"` // at the start
	// Clock says how the wall clock stood when the record was stored.
	Clock Stamp `json:"clock,omitzero"`

	// Recovered says that the last daemon may have got as far as a cgroup for it.
	Recovered bool `json:"-"`

	Past
	Since  time.Time `json:"since,omitzero"` // its place in the queue
	GiveUp time.Time `json:"give_up,omitzero"`
	Urgent bool      `json:"urgent,omitempty"`
	First  bool      `json:"first,omitempty"`
	// MissedTurn says that its turn came while a prompt held it up.
	MissedTurn bool      `json:"missed_turn,omitempty"`
	Group      string    `json:"group,omitempty"`
	Pipes      [2]uint64 `json:"pipes,omitzero"` // the inodes of stdin and stdout

	Mailbox      string `json:"mailbox,omitempty"`
	Call         string `json:"call,omitempty"`
	Subagent     string `json:"subagent,omitempty"`     // whose call it is
	Conversation string `json:"conversation,omitempty"` // where the owner does not name it
	Told         bool   `json:"told,omitempty"`         // its conversation has heard that it still runs
	Reminded     bool   `json:"reminded,omitempty"`     // and again at the end of a turn

	// The rest is for a session's job.
	Background    bool          `json:"background,omitempty"` // nobody waits for it
	Leftover      bool          `json:"leftover,omitempty"`   // its main process is one that a call left behind
	KeptWhole     bool          `json:"kept_whole,omitempty"` // by `job keep`
	NeedsTurn     bool          `json:"needs_turn,omitempty"` // it is heavy, and started without a slot
	ProjectLimits ProjectLimits `json:"project_limits,omitzero"`
	// FrozenSince is zero unless it is frozen.
	FrozenSince time.Time `json:"paused_since,omitzero"`
	// Kills counts the kills for memory that it has outlived.
	Kills int `json:"kills,omitempty"`
	// Detaches says that its call asked to outlive the session.
	Detaches bool `json:"detaches,omitempty"`
	// CallLeader is the shell that led its call's Unix session, if that was seen.
	CallLeader int `json:"call_leader,omitempty"`
	// TurnsIn is the resource in which a heavy program inside it waits. Empty: none does.
	TurnsIn string `json:"turns_in,omitempty"`
	// Steps are the words of its call's simple commands. They are never stored.
	Steps [][]string `json:"-"`
	// Client is the job that started a container.
	Client string `json:"client,omitempty"`
	// Server is set for a job of kind shared.
	Server Server `json:"server,omitempty"`
}

// Server says what a shared server is for, and so what may be done to it.
type Server string

// The kinds of shared server.
const (
	Multiplexer Server = "multiplexer"  // of terminals
	BuildDaemon Server = "build-daemon" // its next client starts it again
	OtherServer Server = "other"
)

// Past is what earlier runs of a command taught, and the keys under which that is stored.
type Past struct {
	Key       string        `json:"command,omitempty"`
	FamilyKey string        `json:"family,omitempty"`
	History   queue.History `json:"history,omitzero"`
	// Borrowed says that the history is a relative's, which the command's first whole run replaces.
	Borrowed bool `json:"borrowed,omitempty"`
	// Killed says that the size is a guess, made when a run was killed for memory.
	Killed bool `json:"killed,omitempty"`
	// HalveCores is how often the command was killed for memory while it ran alone.
	HalveCores int `json:"halve_cores,omitempty"`
}

// Limits are what a job gets, each with the place at which a user raises it.
type Limits struct {
	Memory   int64         `json:"memory,omitempty"`
	Deadline time.Duration `json:"deadline"` // 0 is none
	// Idle ends it once it has done nothing for so long. Only the default deadline has that.
	Idle         time.Duration `json:"idle,omitempty"`
	Processes    int           `json:"processes,omitempty"`
	Cores        int           `json:"cores,omitempty"`
	MaxGrowth    []string      `json:"max_growth,omitempty"` // sizes or shares; the smallest holds
	MemoryFrom   string        `json:"memory_from,omitempty"`
	DeadlineFrom string        `json:"deadline_from,omitempty"`
}

// ProjectLimits are what a project's config asks for. Sizes are spelled as there.
type ProjectLimits struct {
	Memory    string        `json:"memory,omitempty"`
	Deadline  time.Duration `json:"deadline,omitempty"`
	MaxGrowth string        `json:"max_growth,omitempty"`
	Cores     int           `json:"cores,omitempty"`
}

// Describe sets what a job shows of its command, masked and bounded. An empty label is the command.
func (f *Facts) Describe(label, dir string, argv []string) {
	f.DescribeMasked(redact.Files(nil).Label(label), dir, redact.Argv(argv))
}

// DescribeMasked is Describe for what has been masked already.
func (f *Facts) DescribeMasked(label, dir string, argv []string) {
	f.Command = boundArgv(argv)
	f.Label, f.Dir = display.Cut(cmp.Or(label, redact.LabelOf(f.Command)), MaxName), display.Cut(dir, MaxPath)
}

// Locate sets the project and the checkout.
func (f *Facts) Locate(projectRoot string, checkout protocol.Checkout) {
	f.ProjectRoot, f.Repository = display.Cut(projectRoot, MaxPath), display.Cut(checkout.Repository, MaxPath)
	f.Worktree, f.Branch = display.Cut(checkout.Worktree, MaxPath), display.Cut(checkout.Branch, MaxName)
}

func boundArgv(argv []string) []string {
	if len(argv) == 0 {
		return nil
	}
	room := maxCommand
	for i, word := range argv {
		room -= len(word) + 1
		if room < 0 {
			return append(argv[:i:i], display.Cut(word, 100), "…")
		}
	}
	return argv
}

// Note adds a remark, once.
func (f *Facts) Note(text string) {
	const maxNotes = 20
	if len(f.Notes) < maxNotes && !slices.Contains(f.Notes, text) {
		f.Notes = append(f.Notes, text)
	}
}

// Decide records a freeze or a kill. It never writes to the old slice, so clones may share that.
func (f *Facts) Decide(decision protocol.Decision) {
	const kept = 10
	f.Decisions = slices.Concat(f.Decisions[max(len(f.Decisions)+1-kept, 0):], []protocol.Decision{decision})
}

// DropDeadline lets a job run for as long as it likes.
func (r *Record) DropDeadline() {
	r.Deadline = time.Time{}
	r.Run.Limits.Deadline, r.Run.Limits.Idle = 0, 0
}

// Clone returns a copy that later changes to r do not reach.
func (r *Record) Clone() Record {
	clone := *r
	clone.Notes, clone.Life.Transitions = slices.Clone(r.Notes), slices.Clone(r.Life.Transitions)
	if r.Git != nil {
		clone.Git = new(*r.Git)
	}
	return clone
}
