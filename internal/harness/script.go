package harness

import (
	_ "embed"
	"strconv"
	"strings"
)

// This file serves the harnesses that have no hooks, but load a script which calls tollrun's.

//go:embed script.js
var scriptPrelude string

// scriptWith returns the text of a script, in which body can call ask.
func scriptWith(adapter, body string) func(program string) string {
	return func(program string) string {
		return strings.NewReplacer(
			`bin = "tollrun"`, "bin = "+string(quoted(program)),
			`adapter = "NAME"`, "adapter = "+strconv.Quote(adapter),
			`wait = "WAIT"`, "wait = "+strconv.Quote(waitFlag),
			"timeout = 0", "timeout = "+strconv.FormatInt(waitTimeout.Milliseconds(), 10),
		).Replace(scriptPrelude) + "\n" + body
	}
}

func encodeForScript(_ Call, a Answer) []byte {
	return object{"deny": text(a.Denial), "args": a.Input, "context": text(a.Context), "warning": text(a.Warning)}.line()
}

func progressForScript(_ Call, line string) []byte { return object{"progress": text(line)}.line() }

func readAsScript(reply object, exit int) Reading {
	if exit != 0 {
		return Reading{Runs: true}
	}
	return Reading{
		Runs:       reply.text("deny") == "",
		Command:    reply.object("args").text("command"),
		Reason:     reply.text("deny"),
		Diagnostic: reply.text("warning"),
	}
}
