//go:build harness && linux

package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// doc is a JSON object on its way to a harness.
type doc = map[string]any

// A move is what the model does next: it calls a tool, or with no tool ends its turn.
type move struct {
	tool      string
	arguments doc
}

// batch is a move that makes several calls in one reply. Only the APIs of Gemini CLI and pi are served so.
func batch(calls ...move) move { return move{calls[0].tool, doc{batchKey: calls}} }

const batchKey = "batch"

func (m move) calls() []move {
	if calls, several := m.arguments[batchKey].([]move); several {
		return calls
	}
	return []move{m}
}

// A model serves the four model APIs that the harnesses speak. A test plays it:
// each request of the main conversation arrives on heard and waits for a move.
type model struct {
	heard    chan string
	moves    chan move
	requests atomic.Int64
	seen     atomic.Int64 // how many messages earlier requests had
}

type modelRequest struct {
	Stream   bool  `json:"stream"`
	Tools    []any `json:"tools"`
	Messages []doc `json:"messages"`
	Input    []doc `json:"input"`
	Contents []doc `json:"contents"`
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request modelRequest
	if r.Method != http.MethodPost || json.NewDecoder(r.Body).Decode(&request) != nil {
		http.NotFound(w, r)
		return
	}
	var next move
	// Requests without tools are for titles and summaries.
	if len(request.Tools) > 0 && !strings.Contains(strings.ToLower(r.URL.Path), "count") {
		select {
		case m.heard <- m.news(slices.Concat(request.Messages, request.Input, request.Contents)):
		case <-r.Context().Done():
			return
		}
		select {
		case next = <-m.moves:
		case <-r.Context().Done():
			return
		}
	}
	id := fmt.Sprint("call_", m.requests.Add(1))
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages") && request.Stream:
		stream(w, anthropicEvents(id, next)...)
	case strings.HasSuffix(path, "/responses"):
		stream(w, responsesEvents(id, next)...)
	case strings.HasSuffix(path, "/chat/completions") && request.Stream:
		stream(w, chatChunks(id, next)...)
		fmt.Fprint(w, "data: [DONE]\n\n")
	case strings.HasSuffix(path, ":streamGenerateContent"):
		stream(w, geminiChunk(next))
	default:
		http.NotFound(w, r)
	}
}

// news is the text that the harness has added since the last request, without the model's own moves.
func (m *model) news(messages []doc) string {
	var text strings.Builder
	for _, message := range messages[min(int(m.seen.Swap(int64(len(messages)))), len(messages)):] {
		if message["role"] != "assistant" && message["role"] != "model" && message["type"] != "function_call" {
			collectStrings(&text, message)
		}
	}
	return text.String()
}

func collectStrings(text *strings.Builder, value any) {
	switch value := value.(type) {
	case string:
		fmt.Fprintln(text, value)
	case []any:
		for _, item := range value {
			collectStrings(text, item)
		}
	case doc:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			collectStrings(text, value[key])
		}
	}
}

func stream(w http.ResponseWriter, events ...doc) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", toJSON(event))
	}
}

func toJSON(value doc) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func anthropicEvents(id string, next move) []doc {
	block, delta, reason := doc{"type": "text", "text": ""}, doc{"type": "text_delta", "text": "done"}, "end_turn"
	if next.tool != "" {
		block = doc{"type": "tool_use", "id": "toolu_" + id, "name": next.tool, "input": doc{}}
		delta, reason = doc{"type": "input_json_delta", "partial_json": toJSON(next.arguments)}, "tool_use"
	}
	usage := doc{"input_tokens": 1, "output_tokens": 1}
	return []doc{
		{"type": "message_start", "message": doc{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "mock", "content": []doc{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": doc{"stop_reason": reason}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesEvents(id string, next move) []doc {
	item := doc{"type": "message", "role": "assistant", "id": "msg_" + id, "content": []doc{{"type": "output_text", "text": "done"}}}
	if next.tool != "" {
		item = doc{"type": "function_call", "call_id": id, "name": next.tool, "arguments": toJSON(next.arguments)}
	}
	return []doc{
		{"type": "response.created", "response": doc{"id": id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": doc{"id": id, "usage": doc{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}},
	}
}

func chatChunks(id string, next move) []doc {
	delta, reason := doc{"role": "assistant", "content": "done"}, "stop"
	if next.tool != "" {
		var calls []doc
		for i, each := range next.calls() {
			calls = append(calls, doc{"index": i, "id": fmt.Sprint(id, "_", i), "type": "function", "function": doc{"name": each.tool, "arguments": toJSON(each.arguments)}})
		}
		delta, reason = doc{"role": "assistant", "tool_calls": calls}, "tool_calls"
	}
	chunk := func(choice doc) doc {
		usage := doc{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
		return doc{"id": id, "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": []doc{choice}, "usage": usage}
	}
	return []doc{chunk(doc{"index": 0, "delta": delta}), chunk(doc{"index": 0, "delta": doc{}, "finish_reason": reason})}
}

func geminiChunk(next move) doc {
	parts := []doc{{"text": "done"}}
	if next.tool != "" {
		parts = nil
		for _, each := range next.calls() {
			parts = append(parts, doc{"functionCall": doc{"name": each.tool, "args": each.arguments}})
		}
	}
	return doc{"candidates": []doc{{"index": 0, "finishReason": "STOP", "content": doc{"role": "model", "parts": parts}}}}
}
