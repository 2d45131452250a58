// Package classifier decides what happens to a shell command before it runs:
// it passes, is rewritten to run under tollrun, or is denied. For a caller that
// makes the command wait and changes nothing, it describes the command's [Work].
//
// The package is pure. It runs nothing and opens nothing: what it needs to know
// about the disk comes through [Repositories]. A rewrite only inserts text, and
// [Strip] takes that text out again.
package classifier

// Action is what happens to a command.
type Action string

// The three actions. A denial outranks a rewrite.
const (
	Pass    Action = "pass"
	Rewrite Action = "rewrite"
	Deny    Action = "deny"
)

// The rules that deny. Rules that rewrite are named "<toolchain>/<check>", as
// in "node/tsc", or "git/<shape>" for an owned git command.
const (
	RuleCommitTree        = "git/commit-tree"
	RuleHistorySearch     = "git/history-search"
	RuleObjectEnumeration = "git/object-enumeration"
	RulePeerStash         = "git/peer-stash"
	RulePeerChanges       = "git/peer-changes"
	RulePeerWorktree      = "git/peer-worktree"
	RuleIndexLock         = "git/index-lock"
	RulePeerKill          = "process/peer-kill"
	// RuleProjectDeny stands for all of Policy.Deny.
	RuleProjectDeny = "project/deny"
)

// Text past one of these limits passes at once, with a diagnostic.
const (
	// MaxCommandBytes is the longest text that is read.
	MaxCommandBytes = 1 << 20
	// MaxNesting is how deeply commands may lie within commands.
	MaxNesting = 100
)

// Request is one shell command and the circumstances in which it will run.
type Request struct {
	Command string
	// Dir is the absolute directory in which the shell starts.
	Dir string
	// Getenv reads the environment that the shell inherits. Nil is an empty one.
	Getenv func(string) string
	// Bin is the absolute path of tollrun.
	Bin string
	// ProjectRoot is the value of --project-root. It defaults to Dir.
	ProjectRoot string
	// Rewrite allows prefixes. Without it the Action is Pass or Deny.
	Rewrite bool
	// Flags go between the label and "--" of both wrappers, as separate words:
	// --call ID, --mailbox DIR.
	Flags []string
	// QueueFlags follow Flags, for admission run only: --wait 9m.
	QueueFlags []string
	// Keep, if set, is asked about each segment that would get a prefix, and
	// leaves it as written by returning true.
	Keep func(Segment) bool

	// Peers, if set, has the rules applied that protect other sessions.
	Peers Peers

	// Worktree is the top of the checkout, to which the paths in a Form are
	// relative. It defaults to ProjectRoot.
	Worktree string
}

// Segment is one simple command in the text.
type Segment struct {
	// Text is the source from the command's name to its last argument.
	Text string
	// Argv is the same with quotes removed. A word with an expansion in it
	// stands as it was written.
	Argv []string
	// Rule names the rule that matched, if any.
	Rule string
	// Owned is true when the prefix is "own" rather than "admission run".
	Owned bool
}

// Decision is the answer to a Request.
type Decision struct {
	Action Action
	// Rule is the rule behind the denial, or behind the first prefix.
	Rule string
	// Command is the text to run: the original, unless Action is Rewrite.
	Command string
	// Message explains a denial or a rewrite to the model.
	Message string
	// Diagnostic says why some or all of the text could not be judged.
	Diagnostic string
	// Segments got a prefix.
	Segments []Segment
	// Denied is set when Action is Deny.
	Denied *Denied
	// Overrides lists the rules that a variable or flag switched off.
	Overrides []Override
	// Work is filled in unless Action is Deny.
	Work Work
}

// Denied identifies a denied process, so that it can be looked for later.
type Denied struct {
	// For git, Argv starts with "git", whatever path named it.
	Argv []string
	// Dir is where the process would have started, before any -C. GitDir is the
	// repository's common directory. Each is empty when the text does not tell.
	Dir, GitDir string
	// Exact is true when Argv is what the process would have got: no word has
	// an expansion, and no xargs adds any.
	Exact bool
}

// Override records that a rule matched and was switched off.
type Override struct {
	Rule string
	// Variable is the variable or git option that did it.
	Variable string
	Argv     []string
}
