package hook

import "github.com/tollrun/tollrun/internal/harness"

// A Reading is what a harness makes of a hook's reply.
type Reading = harness.Reading

// Adapters lists the names that --adapter accepts.
func Adapters() []string { return harness.Names() }

// Payload returns what a harness sends before it runs command in dir, and nil for an unknown adapter.
func Payload(adapter, command, dir string) []byte {
	h, err := harness.Find(adapter)
	if err != nil {
		return nil
	}
	return h.Sample(command, dir)
}

// ReadReply is [harness.Harness.ReadReply] for the adapter of that name.
func ReadReply(adapter string, stdout []byte, exit int, original string) Reading {
	h, err := harness.Find(adapter)
	if err != nil {
		return Reading{Runs: true, Command: original, Diagnostic: err.Error()}
	}
	return h.ReadReply(stdout, exit, original)
}
