package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

// handler is one command in a harness's hooks that calls tollrun.
type handler struct {
	event   string
	path    []string
	command string
}

func (h Harness) handlers(doc *settings.JSON) (found []handler) {
	s := h.setup()
	for _, event := range doc.Keys("hooks") {
		for _, path := range s.handlerPaths(doc, event) {
			if command := doc.Scalar(member(path, s.commandKey)...); h.calls(command) {
				found = append(found, handler{event, path, command})
			}
		}
	}
	return found
}

func member(path []string, key string) []string { return append(slices.Clip(path), key) }

func (s setup) handlerPaths(doc *settings.JSON, event string) (paths [][]string) {
	for i := range doc.Len("hooks", event) {
		if !s.grouped {
			paths = append(paths, []string{"hooks", event, strconv.Itoa(i)})
			continue
		}
		for j := range doc.Len("hooks", event, strconv.Itoa(i), "hooks") {
			paths = append(paths, []string{"hooks", event, strconv.Itoa(i), "hooks", strconv.Itoa(j)})
		}
	}
	return paths
}

// entryPath is the element of the event's list that holds a handler and its matcher.
func (p handler) entryPath() []string { return p.path[:3] }

// alone reports whether the handler's entry holds no other.
func (p handler) alone(doc *settings.JSON) bool {
	return doc.Len(member(p.entryPath(), "hooks")...) <= 1
}

func (p handler) remove(doc *settings.JSON) error {
	if p.alone(doc) {
		return doc.Remove(p.entryPath()...)
	}
	return doc.Remove(p.path...)
}

// wire gives each event a handler. New ones go last and old ones keep their
// place, because Codex remembers which hooks are trusted by their position.
func (h Harness) wire(doc *settings.JSON, line string) error {
	s := h.setup()
	if s.version && !doc.Has("version") {
		if err := doc.Set([]string{"version"}, "1"); err != nil {
			return err
		}
	}
	// From the end, so that a removal leaves the paths still to come right.
	for _, old := range slices.Backward(h.handlers(doc)) {
		if h.wrote(old.command) && (old.command != line || s.cutsWaitShort(doc, old)) {
			if err := s.upgrade(doc, old, line); err != nil {
				return err
			}
		}
	}
	for _, e := range s.unhandled(h.handlers(doc)) {
		if err := doc.Append([]string{"hooks", e.name}, s.entry(e, line)); err != nil {
			return err
		}
	}
	return nil
}

// upgrade makes a handler what init writes now, or removes it where that cannot be done in place.
func (s setup) upgrade(doc *settings.JSON, old handler, line string) error {
	e, needed := s.event(old.event)
	matcher := member(old.entryPath(), "matcher")
	rematch := e.matcher != "" && doc.Scalar(matcher...) != e.matcher
	if !needed || rematch && !old.alone(doc) {
		return old.remove(doc)
	}
	if rematch {
		if err := doc.Set(matcher, settings.QuoteJSON(e.matcher)); err != nil {
			return err
		}
	}
	for _, m := range s.members(e, line) {
		if err := doc.Set(member(old.path, m.key), m.value); err != nil {
			return err
		}
	}
	return nil
}

func (s setup) event(name string) (hookEvent, bool) {
	i := slices.IndexFunc(s.events, func(e hookEvent) bool { return e.name == name })
	if i < 0 {
		return hookEvent{}, false
	}
	return s.events[i], true
}

func (s setup) timeout(e hookEvent) int64 {
	if e.waits {
		return int64(waitTimeout / s.timeoutUnit)
	}
	return int64(cmp.Or(e.limit, quickTimeout) / s.timeoutUnit)
}

// cutsWaitShort reports whether the harness would end the handler's wait, and run the command out of turn.
func (s setup) cutsWaitShort(doc *settings.JSON, p handler) bool {
	e, _ := s.event(p.event)
	timeout, _ := strconv.ParseFloat(doc.Scalar(member(p.path, s.timeoutKey)...), 64) // every default is too short
	return e.waits && timeout < float64(s.timeout(e))
}

func (s setup) unhandled(present []handler) []hookEvent {
	return slices.DeleteFunc(slices.Clone(s.events), func(e hookEvent) bool {
		return slices.ContainsFunc(present, func(p handler) bool { return p.event == e.name })
	})
}

// A jsonMember is a name and a value as JSON text.
type jsonMember struct{ key, value string }

func (s setup) members(e hookEvent, line string) (members []jsonMember) {
	if s.typed {
		members = append(members, jsonMember{"type", `"command"`})
	}
	members = append(members, jsonMember{s.commandKey, settings.QuoteJSON(line)}, jsonMember{s.timeoutKey, strconv.FormatInt(s.timeout(e), 10)})
	if e.status != "" {
		members = append(members, jsonMember{s.statusKey, settings.QuoteJSON(e.status)})
	}
	return members
}

func (s setup) entry(e hookEvent, line string) string {
	var parts []string
	for _, m := range s.members(e, line) {
		parts = append(parts, fmt.Sprintf("%q: %s", m.key, m.value))
	}
	members := strings.Join(parts, ", ")
	if s.grouped {
		members = `"hooks": [{` + members + `}]`
	}
	if e.matcher != "" {
		members = fmt.Sprintf(`"matcher": %q, %s`, e.matcher, members)
	}
	return "{" + members + "}"
}

// unwire removes the handlers that init wrote, and leaves those written by hand.
func (h Harness) unwire(doc *settings.JSON) error {
	removed := false
	for _, old := range slices.Backward(h.handlers(doc)) {
		if !h.wrote(old.command) {
			continue
		}
		if err := old.remove(doc); err != nil {
			return err
		}
		removed = true
	}
	if removed && h.setup().version && slices.Equal(doc.Keys(), []string{"version"}) {
		return doc.Remove("version")
	}
	return nil
}

// IgnoredBecause says what to do where the harness would run no hook from doc, or "".
func (h Harness) IgnoredBecause(doc *settings.JSON, file string) string {
	s := h.setup()
	last := len(s.offSwitch) - 1
	switch {
	case s.rejectsComments && !doc.Plain():
		return fmt.Sprintf("Remove the comments and trailing commas from %s. %s ignores the whole file while it has any.", file, h.Title)
	case s.rejectsMark && doc.Marked():
		return fmt.Sprintf("Save %s without a byte order mark. %s ignores the whole file while it has one.", file, h.Title)
	case s.switchedOff(doc):
		return fmt.Sprintf("Remove %q: %s from %s. It turns all hooks off.", s.offSwitch[last-1], s.offSwitch[last], file)
	}
	return ""
}

func (s setup) switchedOff(doc *settings.JSON) bool {
	last := len(s.offSwitch) - 1
	return last > 0 && doc.Scalar(s.offSwitch[:last]...) == s.offSwitch[last]
}
