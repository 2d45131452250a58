package setup

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tollrun/tollrun/internal/cli/setup/settings"
)

// handler is one command in a harness's hooks that calls tollrun.
type handler struct {
	event   string
	path    []string
	command string
}

func (h Harness) handlers(doc *settings.JSON) (found []handler) {
	for _, event := range doc.Keys("hooks") {
		for _, path := range h.handlerPaths(doc, event) {
			if command := doc.Scalar(append(path, h.commandKey)...); h.Calls(command) {
				found = append(found, handler{event, path, command})
			}
		}
	}
	return found
}

func (h Harness) handlerPaths(doc *settings.JSON, event string) (paths [][]string) {
	for i := range doc.Len("hooks", event) {
		if !h.grouped {
			paths = append(paths, []string{"hooks", event, strconv.Itoa(i)})
			continue
		}
		for j := range doc.Len("hooks", event, strconv.Itoa(i), "hooks") {
			paths = append(paths, []string{"hooks", event, strconv.Itoa(i), "hooks", strconv.Itoa(j)})
		}
	}
	return paths
}

// wire gives each event a handler. New ones go last and old ones keep their
// place, because Codex remembers which hooks are trusted by their position.
func (h Harness) wire(doc *settings.JSON, bin string) error {
	if h.version && !doc.Has("version") {
		if err := doc.Set([]string{"version"}, "1"); err != nil {
			return err
		}
	}
	line, present := h.line(bin), h.handlers(doc)
	for _, old := range present {
		if h.wrote(old.command) && old.command != line {
			if err := doc.Set(append(old.path, h.commandKey), settings.QuoteJSON(line)); err != nil {
				return err
			}
		}
	}
	for _, e := range h.unhandled(present) {
		if err := doc.Append([]string{"hooks", e.name}, h.entry(e, line)); err != nil {
			return err
		}
	}
	return nil
}

func (h Harness) unhandled(present []handler) []event {
	return slices.DeleteFunc(slices.Clone(h.events), func(e event) bool {
		return slices.ContainsFunc(present, func(p handler) bool { return p.event == e.name })
	})
}

func (h Harness) entry(e event, line string) string {
	members := fmt.Sprintf(`%q: %s, %q: %d`, h.commandKey, settings.QuoteJSON(line), h.timeoutKey, e.timeout)
	if e.name == h.quotesLineAt {
		members += `, "statusMessage": "tollrun"`
	}
	if h.typed {
		members = `"type": "command", ` + members
	}
	if h.grouped {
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
	// From the end, so that the paths still to come stay right.
	for _, old := range slices.Backward(h.handlers(doc)) {
		if !h.wrote(old.command) {
			continue
		}
		path := old.path
		if h.grouped && doc.Len(path[:len(path)-1]...) == 1 {
			path = path[:len(path)-2]
		}
		if err := doc.Remove(path...); err != nil {
			return err
		}
		removed = true
	}
	if removed && h.version && slices.Equal(doc.Keys(), []string{"version"}) {
		return doc.Remove("version")
	}
	return nil
}

// ignoredBecause says why the harness will run no hook from doc, as a thing to do, or "".
func (h Harness) ignoredBecause(doc *settings.JSON, file string) string {
	last := len(h.offSwitch) - 1
	switch {
	case h.rejectsComments && !doc.Plain():
		return fmt.Sprintf("Remove the comments and trailing commas from %s. %s ignores the whole file while it has any.", file, h.Title)
	case h.rejectsMark && doc.Marked():
		return fmt.Sprintf("Save %s without a byte order mark. %s ignores the whole file while it has one.", file, h.Title)
	case h.switchedOff(doc):
		return fmt.Sprintf("Remove %q: %s from %s. It turns all hooks off.", h.offSwitch[last-1], h.offSwitch[last], file)
	}
	return ""
}

func (h Harness) switchedOff(doc *settings.JSON) bool {
	last := len(h.offSwitch) - 1
	return last > 0 && doc.Scalar(h.offSwitch[:last]...) == h.offSwitch[last]
}
