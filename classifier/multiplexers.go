package classifier

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// tmuxKills are tmux's commands that end panes, each with the one that prints those panes.
var tmuxKills = []struct {
	verbs names
	list  []string
}{
	{"kill-ser*", nil},
	{"kill-ses*", []string{"list-panes", "-s"}},
	{"kill-w* killw", []string{"list-panes"}},
	{"kill-p* killp", []string{"display-message", "-p"}},
}

// tmuxPicks reads `tmux [-L NAME | -S PATH] COMMAND [; COMMAND]...`.
func (w *walker) tmuxPicks(c context, args []word) (picks []pick) {
	inside, _ := w.environment(c, "TMUX")
	temp, _ := w.environment(c, "TMUX_TMPDIR")
	server := TmuxPanes{Name: "default", TempDir: cmp.Or(resolve(w.shell.dir, temp), "/tmp")}
	if inside.certain() {
		server.Socket, _, _ = strings.Cut(inside.value, ",")
	}
	s := scanner{rest: args, valued: "-L -S -f -c -T", clusters: true}
	arg, ok := s.next()
	for ; ok && arg.name != ""; arg, ok = s.next() {
		switch {
		case !arg.value.certain():
			return nil
		case arg.name == "-L":
			server.Socket, server.Name = "", arg.value.value
		case arg.name == "-S":
			server.Socket, server.Name = resolve(w.shell.dir, arg.value), ""
		}
	}
	if !ok {
		return nil
	}
	for rest := s.from(args); len(rest) > 0; {
		end := slices.IndexFunc(rest, func(a word) bool { return a.value == ";" })
		if end < 0 {
			end = len(rest)
		}
		if panes, ok := tmuxEnds(server, rest[:end]); ok {
			picks = append(picks, pick{Search: Search{Tmux: &panes}, hosts: true})
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return picks
}

// tmuxEnds returns the panes that one tmux command ends, if the text tells.
func tmuxEnds(panes TmuxPanes, command []word) (_ TmuxPanes, ok bool) {
	for _, kill := range tmuxKills {
		if len(command) == 0 || !kill.verbs.has(command[0].value) {
			continue
		}
		panes.List = kill.list
		s := scanner{rest: command[1:], valued: "-t", clusters: true}
		for arg, more := s.next(); more && panes.List != nil; arg, more = s.next() {
			switch {
			case arg.name == "-t" && arg.value.certain():
				panes.List = append(slices.Clip(panes.List), "-t", arg.value.value)
			case arg.name == "-a": // all but the one named
				panes.List = nil
			default:
				return panes, false
			}
		}
		return panes, true
	}
	return panes, false
}

// screenPicks reads `screen [-S NAME] -X quit`. A server has SCREEN and the options of its start for arguments.
func (w *walker) screenPicks(_ context, args []word) []pick {
	if len(args) < 2 || !names("quit kill").has(args[len(args)-1].value) || !slices.ContainsFunc(args, func(a word) bool { return hasLetter(a, "X") }) {
		return nil
	}
	at := slices.IndexFunc(args[:len(args)-1], func(a word) bool { return hasLetter(a, "Sr") })
	if at < 0 {
		return hostPicks("^SCREEN", true)
	}
	name := args[at+1]
	pid, _, _ := strings.Cut(name.value, ".")
	switch {
	case !name.certain():
		return nil
	case isNumber(pid):
		return []pick{{Search: Search{Pgrep: []string{"-g", pid}}, hosts: true}}
	}
	return hostPicks("^SCREEN.*S ?"+regexp.QuoteMeta(name.value)+"( |$)", false)
}

// zellijPicks reads kill-session and kill-all-sessions. A server has the path of its session's socket for an argument.
func (w *walker) zellijPicks(_ context, args []word) []pick {
	const server = "^[^ ]*zellij --server "
	switch {
	case len(args) > 0 && names("kill-all-sessions ka").has(args[0].value):
		return hostPicks(server, false)
	case len(args) == 2 && names("kill-session k").has(args[0].value) && args[1].certain():
		return hostPicks(server+".*/"+regexp.QuoteMeta(args[1].value)+"( |$)", false)
	}
	return nil
}

func hostPicks(pattern string, some bool) []pick {
	return []pick{{Search: Search{Pgrep: []string{"-f", "--", pattern}}, hosts: true, some: some}}
}
