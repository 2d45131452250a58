package protocol

import "github.com/tollrun/tollrun/classifier"

// MaxPIDs is the most processes that one request may ask about.
const MaxPIDs = 4096

// ControlOverride is the variable by which a caller inside a session may use the controls that are a person's.
const ControlOverride = "TOLLRUN_ALLOW_CONTROL"

// Peers answers OpPeers: what the sessions are to the caller.
type Peers struct {
	// Owners are those of the processes asked about that are not unrelated to the caller.
	Owners []Owner `json:"owners,omitempty"`
	// Workers are the live sessions of the caller's user and container.
	Workers []Worker `json:"workers,omitempty"`
}

// Owner says whose a process is. Its PID is the one that the caller sees.
type Owner struct {
	PID      int                 `json:"pid"`
	Relation classifier.Relation `json:"relation"`
	What     string              `json:"what,omitempty"`
}

// Worker says in which directories a live session works.
type Worker struct {
	ID     uint64 `json:"id"`
	Name   string `json:"name"`
	Caller bool   `json:"caller,omitempty"`
	// Lives has its project and the directories of its latest call.
	Lives []string `json:"lives,omitempty"`
	// Lately has those in which it has worked lately, and Earlier the rest that are remembered.
	Lately  []string `json:"lately,omitempty"`
	Earlier []string `json:"earlier,omitempty"`
}
