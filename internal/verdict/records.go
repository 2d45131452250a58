// Package verdict decides from records alone whether a denied command ran. It
// reads no clock, file or process, so the daemon's records give the same
// verdicts on any machine.
package verdict

import "time"

// Window is the longest time after a denial that a verdict covers.
const Window = 10 * time.Minute

// Verdict is what the evidence says about a denial.
type Verdict string

// The verdicts.
const (
	Proven       Verdict = "proven"
	Inconclusive Verdict = "inconclusive"
	Violated     Verdict = "violated"
	// Unwatched is for a denial of a program that no tracer reports. No setting could
	// give it another verdict, so it does not count towards that of an audit.
	Unwatched Verdict = "unwatched"
)

// Worst returns the verdict that stands for both.
func Worst(a, b Verdict) Verdict {
	if a == Violated || b == Proven || b == Unwatched {
		return a
	}
	return b
}

// Observer is what watched for the command, independently of the hook.
type Observer string

// The observers, strongest first.
const (
	EBPF      Observer = "ebpf"
	Connector Observer = "proc-connector"
	Marker    Observer = "marker"
)

// Origin says who made a record.
type Origin struct {
	UID       int    `json:"uid"`
	Container string `json:"container,omitempty"`
	Adapter   string `json:"adapter,omitempty"`
	Owner     string `json:"owner,omitempty"`
}

// Denial is the hook's record of a denial with all that was observed about it.
type Denial struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Origin
	Rule    string `json:"rule"`
	Command string `json:"command"`
	// Argv is the denied command within Command. Unless Exact, the shell would
	// have expanded or added words. In every Argv, ***1 and the like stand for masked words: see [Denial.Masked].
	Argv   []string `json:"argv"`
	Exact  bool     `json:"exact"`
	Dir    string   `json:"dir,omitempty"`
	GitDir string   `json:"git_dir,omitempty"`
	// DirGuessed says that the command may have started in another repository, as after a cd.
	DirGuessed bool `json:"dir_guessed,omitempty"`
	// Others are the further git commands in the call that a rule denies.
	Others []Command `json:"others,omitempty"`
	// Classifier is the identity that the hook gave. Judge is that of the
	// daemon's classifier under the same policy, which sorted the execs.
	Classifier string `json:"classifier"`
	Judge      string `json:"judge"`

	// Tree names the harness's process tree, if that is known.
	Tree string `json:"tree,omitempty"`
	// Attempt is the exec of the hook, or for a harness's first hook its arrival at the daemon.
	// Control is that of the daemon's marker.
	Attempt *Sighting `json:"attempt,omitempty"`
	Control *Sighting `json:"control,omitempty"`
	// Watched is the time up to which execs were compared with it. If it is zero, only the periods tell.
	Watched time.Time `json:"watched,omitzero"`
	// HarnessEnded is when the harness was found to have exited.
	HarnessEnded time.Time `json:"harness_ended,omitzero"`
	// TreeGone is when the tree was found to have no process left.
	TreeGone time.Time `json:"tree_gone,omitzero"`
	// Doubts say why Execs may be incomplete although no event was lost.
	Doubts []string `json:"doubts,omitempty"`
	// Execs are those in the tree that resemble the denied command.
	Execs []Exec `json:"execs,omitempty"`
	// Permits are the later commands of its kind that the hook let through. Each excuses
	// every exec that fits it. The daemon now sets an Exec's own Permit instead.
	Permits []Permit `json:"permits,omitempty"`
}

// Command is a git command that a rule denies.
type Command struct {
	Rule   string   `json:"rule"`
	Argv   []string `json:"argv"`
	Exact  bool     `json:"exact"`
	GitDir string   `json:"git_dir,omitempty"`
}

// Sighting is an exec that a tracer reported.
type Sighting struct {
	Time     time.Time `json:"time"`
	Observer Observer  `json:"observer"`
	PID      int       `json:"pid"`
}

// Exec is the start of a git process or, with Kill set, of pkill or killall.
type Exec struct {
	Sighting
	Kill      bool     `json:"kill,omitempty"`
	ParentPID int      `json:"parent_pid"`
	Cgroup    uint64   `json:"cgroup,omitempty"`
	Argv      []string `json:"argv"`
	ArgvCut   bool     `json:"argv_cut,omitempty"`
	Dir       string   `json:"dir,omitempty"`
	GitDir    string   `json:"git_dir,omitempty"`
	// Rule is the rule that would have denied these words.
	Rule string `json:"rule,omitempty"`
	// StepOf is the git command, such as "subtree", whose own work this is.
	StepOf string `json:"step_of,omitempty"`
	// Source is the call that started it, and Permit the command in that call's text that it is.
	Source Source  `json:"source,omitempty"`
	Permit *Permit `json:"permit,omitempty"`
	// Forbidden says that nothing around it, such as `| head` or an override, can have made it harmless.
	Forbidden bool `json:"forbidden,omitempty"`
}

// Source says which call an exec belongs to, as seen from one denial.
type Source string

// The sources.
const (
	// DeniedCall is all that is left when no allowed call can have started the exec.
	DeniedCall Source = ""
	// AllowedCall is one that the hook let through.
	AllowedCall Source = "allowed-call"
	// OtherDenial is another denied call, with a command that the exec fits.
	OtherDenial Source = "other-denial"
	// UnknownSource may be the denied call or another.
	UnknownSource Source = "unknown"
)

// Permit is a git command that the hook let through.
type Permit struct {
	Time time.Time `json:"time"`
	// Argv may hold words with expansions, which stand for any words.
	Argv []string `json:"argv"`
	// Override is the variable that switched the rule off, if one did.
	Override string `json:"override,omitempty"`
}

// Period is a time in which a tracer was attached.
type Period struct {
	Observer Observer  `json:"observer"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	// Lost counts the events dropped at some time within the period.
	Lost uint64 `json:"lost"`
}

// NoteKind sorts the records that get no verdict.
type NoteKind string

// The kinds of note.
const (
	// Fault is a command that ran unjudged or unmanaged through a fault of ours.
	Fault NoteKind = "fault"
	// Override is a rule that a variable switched off.
	Override NoteKind = "override"
	// Refusal is a signal that the kernel refused, or a control that the daemon did.
	Refusal NoteKind = "refusal"
	// Unqueued is a rewritten command that has not reached the queue.
	Unqueued NoteKind = "unqueued"
	// Git is lazy fetching or maintenance that only the tracer saw.
	Git NoteKind = "git"
)

// Note is a record that gets no verdict.
type Note struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Origin
	Kind    NoteKind `json:"kind"`
	Rule    string   `json:"rule,omitempty"`
	Command string   `json:"command,omitempty"`
	Dir     string   `json:"dir,omitempty"`
	Reason  string   `json:"reason"`
}

// Records are all that an audit is computed from.
type Records struct {
	// Since and Now bound the time that was asked about.
	Since, Now time.Time
	// Doubts say why denials may be missing.
	Doubts  []string
	Periods []Period
	Denials []Denial
	Notes   []Note
}
