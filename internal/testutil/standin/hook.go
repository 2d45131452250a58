//go:build unix

package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Said is what hooks said, one line for each that spoke.
type Said struct {
	Model string // added context, and the reason for a denial or for going on at the end of a turn
	User  string // system messages
}

func (s *Said) add(more Said) {
	s.Model = strings.TrimSpace(s.Model + "\n" + more.Model)
	s.User = strings.TrimSpace(s.User + "\n" + more.User)
}

type payload struct {
	Event    string        `json:"hook_event_name"`
	Session  string        `json:"session_id"`
	Dir      string        `json:"cwd"`
	Prompt   string        `json:"prompt_id,omitempty"`
	Mode     string        `json:"permission_mode,omitempty"`
	Source   string        `json:"source,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Tool     string        `json:"tool_name,omitempty"`
	Call     string        `json:"tool_use_id,omitempty"`
	Input    toolInput     `json:"tool_input,omitzero"`
	Response *toolResponse `json:"tool_response,omitempty"`
	Error    string        `json:"error,omitempty"`
	Duration int64         `json:"duration_ms,omitempty"`
}

type toolInput struct {
	Command    string `json:"command"`
	Timeout    int64  `json:"timeout,omitempty"`
	Background bool   `json:"run_in_background,omitempty"`
}

type toolResponse struct {
	Stdout   string `json:"stdout"`
	Task     string `json:"backgroundTaskId,omitempty"`
	TimedOut int64  `json:"timedOutAfterMs,omitempty"`
}

type reply struct {
	SystemMessage string `json:"systemMessage"`
	Reason        string `json:"reason"`
	Specific      struct {
		Decision string    `json:"permissionDecision"`
		Reason   string    `json:"permissionDecisionReason"`
		Context  string    `json:"additionalContext"`
		Updated  toolInput `json:"updatedInput"`
	} `json:"hookSpecificOutput"`
}

func (r reply) said() (s Said) {
	s.add(Said{Model: r.Reason, User: r.SystemMessage})
	s.add(Said{Model: r.Specific.Reason})
	s.add(Said{Model: r.Specific.Context})
	return s
}

// ids are the variables that Claude Code gives to its hooks and its shells.
func (h *Harness) ids() []string {
	return []string{"CLAUDECODE=1", "CLAUDE_PID=" + strconv.Itoa(h.PID), "CLAUDE_CODE_SESSION_ID=" + h.Session}
}

func (h *Harness) hookVars() []string { return append(h.ids(), "CLAUDE_PROJECT_DIR="+h.options.Dir) }

// event runs the hook for something other than a call.
func (h *Harness) event(p payload) Said {
	c := h.newCall(p.Event)
	go func() {
		defer c.finish()
		_, _ = c.hook(p) // the result holds both
	}()
	return c.Wait().Said
}

func (c *Call) hook(p payload) (r reply, err error) {
	h := c.harness
	if h.options.HookLine == NoHook {
		return r, nil
	}
	p.Session, p.Dir = h.Session, cmp.Or(p.Dir, h.options.Dir)
	if p.Event != "SessionStart" {
		p.Prompt, p.Mode = "prompt-1", "default"
	}
	input, err := json.Marshal(p)
	if err != nil {
		return r, err
	}
	hook, err := c.spawn(spawn{Argv: []string{"sh", "-c", h.options.HookLine}, Vars: h.hookVars(), Input: string(input)})
	if err != nil {
		return r, err
	}
	exit, err := c.nextEvent(hook)
	if err != nil || exit.Code > 128 && c.wasInterrupted() {
		return r, err
	}
	if exit.Code != 0 || exit.Output != "" && json.Unmarshal([]byte(exit.Output), &r) != nil {
		h.fail(fmt.Errorf("the %s hook exited %d with %q", p.Event, exit.Code, exit.Output))
	}
	c.update(func(result *Result) {
		result.add(r.said())
		if p.Event == "PreToolUse" {
			result.Hooked = exit.Took
		}
	})
	return r, nil
}
