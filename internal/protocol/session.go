package protocol

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"
)

// Harness is what a hook knows of the program that ran it. The kernel says which process that is.
type Harness struct {
	Project string `json:"project,omitempty"`
	// Variables are NAME=VALUE entries, of which a shell call of this conversation has at least
	// one in its environment. They identify what a call leaves behind when there is no tracer.
	Variables []string `json:"variables,omitempty"`
	// Parent is the pid of the hook's parent when the hook began, or -1 if the harness was gone. Whoever inherits the hook later is no harness.
	Parent int `json:"parent,omitempty"`
}

// Command is a shell call that is about to run.
type Command struct {
	// Text is the start of the command, to recognise its shell by. It is never stored.
	Text string `json:"text"`
	// Label is what a job shows and stores: the command concerned.
	Label string `json:"label"`
	// Masked says that the client, which knows its own files, has masked Label. Otherwise the daemon does.
	Masked bool `json:"masked,omitempty"`
	// Digest is the same for texts that do the same work. Past runs are looked up by it.
	Digest      string `json:"digest"`
	Dir         string `json:"dir"`
	ProjectRoot string `json:"project_root,omitempty"`
	// Repository is git's common directory, which worktrees share.
	Repository string `json:"repository,omitempty"`
	Worktree   string `json:"worktree,omitempty"`
	Branch     string `json:"branch,omitempty"`
	// Family is a coarser Digest, which a command shares with its variants.
	Family string `json:"family,omitempty"`
	// Variable is a NAME=VALUE entry that only this call has in its environment, if there is one.
	Variable   string `json:"variable,omitempty"`
	Background bool   `json:"background,omitempty"`
	// Detaches says that the text asks to outlive the session, as nohup and setsid do.
	Detaches bool `json:"detaches,omitempty"`

	// Dirs are where it works, if the text tells.
	Dirs []string `json:"dirs,omitempty"`
	// AllowsPeerKill says that it has the override for signals to other sessions. PeerKills are the processes that it is known to signal so.
	AllowsPeerKill bool  `json:"allows_peer_kill,omitempty"`
	PeerKills      []int `json:"peer_kills,omitempty"`
	// PeerWork has the ID of each Worker whose changes, worktree, lock or stash entry it takes under an override.
	PeerWork []uint64 `json:"peer_work,omitempty"`

	// Resource is the queue that the call waits in if it is heavy. Empty: it never waits.
	Resource string `json:"resource,omitempty"`
	// Heavy is the text's verdict. Past runs outrank it.
	Heavy bool `json:"heavy,omitempty"`
	// Narrow says that the text runs part of a check: it names a test, a file or a package.
	// The size of its Family then says nothing about it.
	Narrow bool `json:"narrow,omitempty"`
	// Batched says that the harness starts none of the calls that it has announced while a hook still runs.
	Batched bool `json:"batched,omitempty"`
	// Wait is how long the harness lets the hook wait.
	Wait time.Duration `json:"wait,omitempty"`
	// Limits are the project's for Resource, and hold only if the call takes a turn.
	Limits Limits `json:"limits,omitzero"`

	// GitDir is set for recognised git work in a protected clone, and GitLimits are the project's for it.
	GitDir    string `json:"git_dir,omitempty"`
	GitLimits Limits `json:"git_limits,omitzero"`
}

// DigestArgv is the Digest of a Submission.
func DigestArgv(argv []string) string {
	digest := fnv.New128a()
	digest.Write([]byte(strings.Join(argv, "\x00")))
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// Turn says how a call's wait in the hook ended.
//
// A call that does not have to wait gets one reply, with no Event and no Turn.
// Otherwise the daemon sends EventWaiting at once, with a line for the user in
// Notices, and last EventAdmitted or EventReturn with a Turn. A hook that closes
// the connection leaves the queue. Sending the same call to the next daemon keeps its place.
type Turn struct {
	// Message is for the model: how long it waited and behind whom, or why the command did not run.
	// It is empty after a wait too short to mention.
	Message string `json:"message,omitempty"`
}

// Session is what `sessions` reports of one harness process.
type Session struct {
	ID      string `json:"id"`
	Harness string `json:"harness"`
	PID     int    `json:"pid"`
	Alive   bool   `json:"alive"`
	Project string `json:"project"`
	// Memory is that of its jobs and of the harness itself.
	Memory int64    `json:"memory"`
	Jobs   []string `json:"jobs"`

	HarnessMemory int64     `json:"harness_memory"`
	Worktree      string    `json:"worktree,omitempty"` // of its latest call
	Branch        string    `json:"branch,omitempty"`
	User          string    `json:"user"`
	Container     string    `json:"container,omitempty"`
	Conversations []string  `json:"conversations,omitempty"` // as a job's Owner names them
	Started       time.Time `json:"started"`
	Ended         time.Time `json:"ended,omitzero"`
}
