package classifier

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Target is a process that a pkill or killall would signal.
type Target struct {
	PID int
	// Own is true for a process that the caller's session started.
	Own bool
	// Protected says what it is, if it is a harness or belongs to another session.
	Protected string
}

// kill denies a pkill or killall that would hit a harness or a peer's process.
func (w *walker) kill(name string, words []word) {
	if w.req.Targets == nil {
		return
	}
	search := pkillSearch
	if name == "killall" {
		search = killallSearch
	}
	args, ok := search(words[1:])
	if !ok {
		return
	}
	targets := w.req.Targets(args)
	hit := slices.IndexFunc(targets, func(t Target) bool { return t.Protected != "" })
	if hit < 0 || w.overridden(RulePeerKill, "ALLOW_PEER_KILL", argvOf(words)) {
		return
	}
	var own []string
	for _, t := range targets {
		if t.Own {
			own = append(own, strconv.Itoa(t.PID))
		}
	}
	advice := fmt.Sprintf("It also matches process %d, which is %s.\n", targets[hit].PID, targets[hit].Protected)
	if len(own) > 0 {
		advice += "To end only the matching processes that this session started:\n  kill " + strings.Join(own, " ") + "\n"
	} else {
		advice = strings.Replace(advice, "also ", "", 1) + "No process that this session started matches, so there is nothing of yours to end.\n"
	}
	advice += "If the user asked for all of them, put TOLLRUN_ALLOW_PEER_KILL=1 in front of the command."
	w.deny(&denial{rule: RulePeerKill, words: words, dir: w.shell.dir, advice: advice})
}

const (
	signalNames names = "HUP INT QUIT ABRT KILL USR1 USR2 PIPE ALRM TERM CONT STOP TSTP SEGV WINCH"
	// With a killInert option nothing is signalled, or the text does not tell what is.
	killInert names = "-0 -V --help --version"

	pkillSelects names = "-f -x -i -n -o -v -A --full --exact --ignore-case --newest --oldest --inverse --ignore-ancestors"
	pkillValued  names = "-u -U -G -P -t -O -r --euid --uid --group --parent --terminal --older --runstates"
	pkillQuiet   names = "-e -c -l -- --echo --count --signal -q --queue"
)

// withoutSignal drops -9, -KILL and -SIGTERM.
func withoutSignal(args []word) []word {
	return slices.DeleteFunc(slices.Clone(args), func(a word) bool {
		name, ok := strings.CutPrefix(strings.ToUpper(a.value), "-")
		return ok && (isNumber(name) && name != "0" || signalNames.has(strings.TrimPrefix(name, "SIG")))
	})
}

// pkillSearch returns the arguments with which pgrep finds what pkill would
// signal. It reports false if there are none, or if an option is not known.
func pkillSearch(args []word) (search []string, ok bool) {
	var patterns []string
	s := scanner{rest: withoutSignal(args), valued: pkillValued + " --signal -q --queue", clusters: true}
	for arg, more := s.next(); more; arg, more = s.next() {
		switch {
		case arg.value.unknown && names("-u -U --euid --uid").has(arg.name): // $(whoami), whose processes are all that we may signal
		case arg.value.unknown, killInert.has(arg.name), arg.name == "--signal" && arg.value.value == "0":
			return nil, false
		case arg.name == "":
			patterns = append(patterns, arg.value.value)
		case pkillSelects.has(arg.name):
			search = append(search, arg.name)
		case pkillValued.has(arg.name) && arg.hasValue:
			search = append(search, arg.name, arg.value.value)
		case !pkillQuiet.has(arg.name):
			return nil, false
		}
	}
	return slices.Concat(search, []string{"--"}, patterns), len(patterns) == 1 || len(patterns) == 0 && len(search) > 0
}

// commLength is how much of a process's name Linux keeps.
const commLength = 15

// killallSearch is pkillSearch for killall, which takes whole names.
func killallSearch(args []word) (search []string, ok bool) {
	var operands []string
	isRegexp := false
	s := scanner{rest: withoutSignal(args), valued: "-s -u --signal --user", clusters: true}
	for arg, more := s.next(); more; arg, more = s.next() {
		switch name := arg.name; {
		case arg.value.unknown && (name == "-u" || name == "--user"):
		case arg.value.unknown, killInert.has(name), (name == "-s" || name == "--signal") && arg.value.value == "0":
			return nil, false
		case name == "":
			operands = append(operands, arg.value.value)
		case name == "-u" || name == "--user":
			search = append(search, "-U", arg.value.value)
		case name == "-I" || name == "--ignore-case":
			search = append(search, "-i")
		case names("-r -m --regexp").has(name):
			isRegexp = true
		case !names("-s -q -v -w -e -g -- --signal --quiet --verbose --wait --exact --process-group").has(name):
			return nil, false
		}
	}
	if len(operands) == 0 {
		return search, slices.Contains(search, "-U")
	}
	if !isRegexp {
		for i, operand := range operands {
			name := operand[strings.LastIndexByte(operand, '/')+1:]
			operands[i] = "^" + regexp.QuoteMeta(name[:min(len(name), commLength)])
			if len(name) < commLength {
				operands[i] += "$"
			}
		}
	}
	return append(search, "--", strings.Join(operands, "|")), true
}
