package classifier

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A killer is a program that ends processes.
type killer struct {
	programs names
	// picks reads its arguments. It returns nothing if the program signals nothing, or if the text does not tell what.
	picks func(w *walker, c context, args []word) []pick
}

var killers = []killer{
	{"kill", (*walker).killPicks},
	{"pkill", func(w *walker, _ context, args []word) []pick { return w.pgrepPicks(withoutSignal(args)) }},
	{"killall", (*walker).killallPicks},
	{"fuser", (*walker).fuserKillPicks},
	{"kill-port killport fkill", (*walker).portKillerPicks},
	{"tmux", (*walker).tmuxPicks},
	{"screen", (*walker).screenPicks},
	{"zellij", (*walker).zellijPicks},
}

// A pick is a search as one command of the text means it.
type pick struct {
	Search
	// byName is true when a pattern picks, which may match more than its writer thought of.
	byName bool
	// some is true when a filter that is not understood leaves only some of what is found.
	some bool
	// sockets is true for a list of all sockets, from which a filter may yet take a port.
	sockets bool
	// hosts is true when a multiplexer is ended, with all that runs in it.
	hosts bool
}

func (p pick) protects(t Target) bool {
	return t.Relation == Peer || t.Relation == Bystander && p.byName
}

// kill denies a command that would signal a peer's process.
func (w *walker) kill(c context, words []word) {
	if w.req.Peers == nil || c.foreign {
		return
	}
	// The override holds for the rest of the call, since it may stand in front of a whole pipeline.
	w.work.peerKillOverride = cmp.Or(w.work.peerKillOverride, w.switchOn("ALLOW_PEER_KILL"))
	name := words[0].program()
	at := slices.IndexFunc(killers, func(k killer) bool { return k.programs.has(name) })
	if at < 0 {
		return
	}
	var hits, own []Target
	var cause pick
	for _, p := range killers[at].picks(w, c, words[1:]) {
		targets := w.req.Peers.Targets(p.Search)
		if p.some && slices.ContainsFunc(targets, func(t Target) bool { return !p.protects(t) }) {
			continue
		}
		for _, t := range targets {
			if p.protects(t) {
				hits, cause = append(hits, t), p
			} else if t.Relation == Own {
				own = append(own, t)
			}
		}
	}
	if len(hits) == 0 {
		return
	}
	if variable := w.work.peerKillOverride; variable != "" {
		w.overrides = append(w.overrides, Override{RulePeerKill, variable, argvOf(words)})
		w.work.peerKills = append(w.work.peerKills, pidsOf(hits)...)
		return
	}
	w.deny(&denial{rule: RulePeerKill, words: words, dir: w.shell.dir, advice: w.killAdvice(cause, hits[len(hits)-1], own)})
}

func pidsOf(targets []Target) (pids []int) {
	for _, t := range targets {
		pids = append(pids, t.PID)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

func (w *walker) killAdvice(cause pick, hit Target, own []Target) string {
	var advice strings.Builder
	if hit.Port == 0 {
		fmt.Fprintf(&advice, "It would hit process %d, which is %s.\n", hit.PID, hit.What)
	} else {
		fmt.Fprintf(&advice, "Port %d belongs to process %d, which is %s.\n", hit.Port, hit.PID, hit.What)
		if free := w.req.Peers.FreePort(hit.Port); free != 0 {
			fmt.Fprintf(&advice, "Leave it running, and use port %d, which is free.\n", free)
		}
	}
	switch {
	case cause.hosts:
		advice.WriteString("End only the windows that you opened, by name. For a server of your own, use `tmux -L NAME`.\n")
	case len(own) > 0:
		advice.WriteString("To end only the matching processes that this session started:\n  kill")
		for _, pid := range pidsOf(own) {
			advice.WriteString(" " + strconv.Itoa(pid))
		}
		advice.WriteString("\n")
	case cause.byName:
		advice.WriteString("No process that this session started matches, so there is nothing of yours to end.\n")
	}
	advice.WriteString("If the user asked you to end it, put TOLLRUN_ALLOW_PEER_KILL=1 in front of the command.")
	return advice.String()
}

const (
	signalNames names = "HUP INT QUIT ABRT KILL USR1 USR2 PIPE ALRM TERM CONT STOP TSTP SEGV WINCH"
	// With a killInert option nothing is signalled.
	killInert names = "-0 -V --help --version"
)

// withoutSignal drops -9, -KILL and -SIGTERM.
func withoutSignal(args []word) []word {
	return slices.DeleteFunc(slices.Clone(args), func(a word) bool {
		name, ok := strings.CutPrefix(strings.ToUpper(a.value), "-")
		return ok && (isNumber(name) && name != "0" || signalNames.has(strings.TrimPrefix(name, "SIG")))
	})
}

// killPicks reads `kill [SIGNAL] [--] PID...`, where a negative number after the signal is a process group.
func (w *walker) killPicks(_ context, args []word) (picks []pick) {
	switch {
	case len(args) == 0 || names("-l* -L --list* --table -s0 -n0").has(args[0].value) || killInert.has(args[0].value):
		return nil
	case names("-s -n --signal").has(args[0].value):
		if len(args) < 2 || args[1].value == "0" {
			return nil
		}
		args = args[2:]
	case strings.HasPrefix(args[0].value, "-"):
		args = args[1:]
	}
	var pids []int
	for field := range strings.FieldsSeq(join(args, " ").value) {
		switch number, _ := strconv.Atoi(field); {
		case number > 0:
			pids = append(pids, number)
		case number == -1:
			picks = append(picks, pick{Search: Search{Listed: true}, byName: true})
		case number < 0:
			picks = append(picks, pick{Search: Search{Pgrep: []string{"-g", field[1:]}}})
		default:
			picks = append(picks, w.picksNamed(strings.TrimPrefix(field, "-"))...)
		}
	}
	if len(pids) > 0 {
		picks = append(picks, pick{Search: Search{PIDs: pids}})
	}
	return picks
}

func (w *walker) fuserKillPicks(_ context, args []word) []pick {
	if !slices.ContainsFunc(args, func(a word) bool { return a.value == "--kill" || hasLetter(a, "k") }) {
		return nil
	}
	return fuserPicks(args)
}

// hasLetter reports whether a word is a cluster of short options with one of the letters in it.
func hasLetter(a word, letters string) bool {
	return strings.HasPrefix(a.value, "-") && !strings.HasPrefix(a.value, "--") && strings.ContainsAny(a.value, letters)
}

// portKillerPicks reads `kill-port 3000 3001`, `kill-port --port 3000,3001` and `fkill :3000`.
func (w *walker) portKillerPicks(_ context, args []word) []pick {
	var ports []int
	for _, a := range args {
		if a.value == "udp" || a.value == "--dry-run" {
			return nil
		}
		ports = appendPorts(ports, a.value[strings.LastIndexAny(a.value, ":=")+1:])
	}
	return portPicks(ports)
}
