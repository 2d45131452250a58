package harness

import (
	"bytes"
	"cmp"
	"maps"
	"math/rand/v2"
	"strconv"
)

// exitBlock is the exit status that every harness takes for a refusal. It is
// also Go's for a panic and for a bad flag, so the hook never uses it.
const exitBlock = 2

const sampleSession = "canary"

func randomID() string { return strconv.FormatUint(rand.Uint64(), 36) }

// A Reading is what a harness makes of a hook's reply.
type Reading struct {
	Runs       bool
	Command    string // the text that runs
	Reason     string // of a denial, as the model gets it
	Diagnostic string // as the user sees it
}

// Sample returns what the harness sends before it runs command in dir.
func (h Harness) Sample(command, dir string) []byte { return h.sample(command, dir).line() }

// ReadReply reads a hook's output and exit status as the harness does. A hook
// that was killed has the status -1.
func (h Harness) ReadReply(stdout []byte, exit int, original string) Reading {
	reply, _ := parseObject(stdout)
	if reply == nil && h.progress != nil { // these harnesses read line by line
		reply = object{}
		for line := range bytes.Lines(stdout) {
			fields, _ := parseObject(line)
			maps.Copy(reply, fields)
		}
	}
	reading := h.read(reply, exit)
	reading.Command = cmp.Or(reading.Command, original)
	if !reading.Runs {
		reading.Command = ""
	}
	return reading
}
