package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

const codexQuestions = `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"tollrun","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{"cwds":[%s]}}
`

type codexHook struct {
	Event   string `json:"eventName"`
	Command string `json:"command"`
	Enabled bool   `json:"enabled"`
	Trust   string `json:"trustStatus"`
}

// codexTrusts asks Codex itself: it trusts a hook by a hash whose recipe is its own.
// The hooks of a project that it does not trust are not even listed.
func codexTrusts(h Harness, site Site) (bool, error) {
	program := h.Program()
	if program == "" {
		return false, errors.New("codex is not on PATH")
	}
	hooks, err := listCodexHooks(program, site.Root)
	hooks = slices.DeleteFunc(hooks, func(hook codexHook) bool { return !h.calls(hook.Command) })
	for _, hook := range hooks {
		runs := func(twin codexHook) bool {
			return twin.Event == hook.Event && twin.Enabled && (twin.Trust == "trusted" || twin.Trust == "managed")
		}
		if !slices.ContainsFunc(hooks, runs) {
			return false, nil
		}
	}
	return len(hooks) > 0, err
}

func listCodexHooks(program, dir string) ([]codexHook, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	server := exec.CommandContext(ctx, program, "app-server")
	server.Dir, server.WaitDelay = dir, time.Second
	questions, inErr := server.StdinPipe()
	answers, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return nil, err
	}
	// Behind npm's launcher the server is a grandchild: only the pipes reach it.
	context.AfterFunc(ctx, func() { answers.Close() })
	defer func() {
		questions.Close()
		_ = server.Wait() // the answer is what counts
	}()
	if _, err := fmt.Fprintf(questions, codexQuestions, settings.QuoteJSON(dir)); err != nil {
		return nil, fmt.Errorf("codex app-server: %w", err)
	}
	return readCodexHooks(answers)
}

func readCodexHooks(answers io.Reader) (hooks []codexHook, err error) {
	for decoder := json.NewDecoder(answers); ; {
		var answer struct {
			ID     int
			Error  *struct{ Message string }
			Result struct{ Data []struct{ Hooks []codexHook } }
		}
		switch err := decoder.Decode(&answer); {
		case err != nil:
			return nil, fmt.Errorf("codex app-server gave no list of hooks: %w", err)
		case answer.Error != nil:
			return nil, fmt.Errorf("codex app-server: %s", answer.Error.Message)
		case answer.ID == 2:
			for _, place := range answer.Result.Data {
				hooks = append(hooks, place.Hooks...)
			}
			return hooks, nil
		}
	}
}
