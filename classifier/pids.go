package classifier

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file follows a list of pids from the program that prints it, through the
// filters of a pipe, to the kill that takes it. In a word, such a list stands as
// a variable that names its place in walker.picks. So it passes through
// assignments, loops and inner shells as any unknown value does.

const pidsPrefix = "${_pids_"

// listPIDs returns the output of a program that prints what these picks find.
func (w *walker) listPIDs(picks []pick) stream {
	if len(picks) == 0 {
		return stream{}
	}
	w.picks = append(w.picks, picks)
	return stream{pids: pidsPrefix + strconv.Itoa(len(w.picks)-1) + "}"}
}

// picksNamed undoes listPIDs.
func (w *walker) picksNamed(text string) []pick {
	number, ok := strings.CutPrefix(strings.TrimSuffix(text, "}"), pidsPrefix)
	if at, err := strconv.Atoi(number); ok && err == nil && at >= 0 && at < len(w.picks) {
		return w.picks[at]
	}
	return nil
}

// pidOutput tells which pids a program prints.
func (w *walker) pidOutput(c context, name string, args []word) []pick {
	switch in := w.picksNamed(c.stdin.item().value); {
	case name == "pgrep":
		return w.pgrepPicks(args)
	case name == "pidof":
		return w.killallPicks(c, args)
	case name == "ps":
		return psPicks(args)
	case name == "lsof":
		return lsofPicks(args)
	case name == "fuser":
		return fuserPicks(args)
	case name == "ss" || name == "netstat":
		ports := portsAfterColons(args)
		return []pick{{Search: Search{Ports: ports}, sockets: len(ports) == 0}}
	case name == "cat" && len(args) == 1 && strings.Contains(args[0].value, "pid"):
		return w.pidFilePicks(args[0])
	case len(in) > 0 && passing.has(name):
		out := make([]pick, len(in))
		for i, p := range in {
			out[i] = p.through(name, args)
		}
		return out
	}
	return nil
}

func (w *walker) pidFilePicks(file word) []pick {
	// What the text has started may have written the file anew.
	if path := resolve(w.shell.dir, file); path != "" && !w.forked {
		return []pick{{Search: Search{PIDFile: path}}}
	}
	return nil
}

const (
	pgrepSelects names = "-f -x -i -n -o -v -A --full --exact --ignore-case --newest --oldest --inverse --ignore-ancestors"
	pgrepValued  names = "-u -U -G -P -g -s -t -O -r --euid --uid --group --parent --pgroup --session --terminal --older --runstates"
	// pgrepQuiet options of pgrep and pkill do not change what is found.
	pgrepQuiet names = "-e -c -l -a -d -- --echo --count --list-* --delimiter --signal -q --queue"
)

// pgrepPicks reads the arguments of pgrep, which are those of pkill without its signal.
func (w *walker) pgrepPicks(args []word) []pick {
	var search, patterns []string
	s := scanner{rest: args, valued: pgrepValued + " -d -F -q --delimiter --pidfile --signal --queue", clusters: true}
	for arg, more := s.next(); more; arg, more = s.next() {
		switch {
		case arg.value.unknown && names("-u -U --euid --uid").has(arg.name): // $(whoami), whose processes are all that we may signal
		case arg.value.unknown, killInert.has(arg.name):
			return nil
		case names("--signal -g -s --pgroup --session").has(arg.name) && arg.value.value == "0": // no signal, or the command's own group
			return nil
		case arg.name == "-F" || arg.name == "--pidfile":
			return w.pidFilePicks(arg.value)
		case arg.name == "":
			patterns = append(patterns, arg.value.value)
		case pgrepSelects.has(arg.name):
			search = append(search, arg.name)
		case pgrepValued.has(arg.name) && arg.hasValue:
			search = append(search, arg.name, arg.value.value)
		case !pgrepQuiet.has(arg.name):
			return nil
		}
	}
	if len(patterns) > 1 || len(patterns)+len(search) == 0 {
		return nil
	}
	return namePicks(slices.Concat(search, []string{"--"}, patterns))
}

func namePicks(pgrep []string) []pick { return []pick{{Search: Search{Pgrep: pgrep}, byName: true}} }

// commLength is how much of a process's name Linux keeps.
const commLength = 15

// killallPicks is pgrepPicks for killall and pidof, which take whole names.
func (w *walker) killallPicks(_ context, args []word) []pick {
	var search, operands []string
	isRegexp := false
	s := scanner{rest: withoutSignal(args), valued: "-s -u --signal --user", clusters: true}
	for arg, more := s.next(); more; arg, more = s.next() {
		switch name := arg.name; {
		case arg.value.unknown && (name == "-u" || name == "--user"):
		case arg.value.unknown, killInert.has(name), (name == "-s" || name == "--signal") && arg.value.value == "0":
			return nil
		case name == "":
			operands = append(operands, arg.value.value)
		case name == "-u" || name == "--user":
			search = append(search, "-U", arg.value.value)
		case name == "-I" || name == "--ignore-case":
			search = append(search, "-i")
		case names("-r -m --regexp").has(name):
			isRegexp = true
		case !names("-s -q -v -w -e -g -- --signal --quiet --verbose --wait --exact --process-group").has(name):
			return nil
		}
	}
	if len(operands) == 0 && slices.Contains(search, "-U") {
		return namePicks(search)
	} else if len(operands) == 0 {
		return nil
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
	return namePicks(append(search, "--", strings.Join(operands, "|")))
}

// psPicks reads a ps that lists every process, or those of one name.
func psPicks(args []word) []pick {
	var all, full bool
	for i, a := range args {
		afterFormat := i > 0 && strings.HasSuffix(args[i-1].value, "o")
		switch text := a.value; {
		case text == "-C" && i+1 < len(args) && args[i+1].certain():
			return namePicks([]string{"-x", "--", regexp.QuoteMeta(args[i+1].value)})
		case afterFormat:
			full = full || names("*args* *cmd* *command*").has(text)
		case strings.HasPrefix(text, "--"):
		case strings.HasPrefix(text, "-"):
			all, full = all || strings.ContainsAny(text, "eAx"), full || strings.ContainsAny(text, "fFx") && !strings.HasSuffix(text, "o")
		case i == 0:
			all, full = strings.Contains(text, "x"), !strings.HasSuffix(text, "o")
		}
	}
	if !all {
		return nil
	}
	return []pick{{Search: Search{Listed: true, NamesOnly: !full}, byName: true}}
}

// lsofPicks reads `lsof -ti:3000`, `lsof -i tcp:3000,3001` and a bare `lsof -i`.
func lsofPicks(args []word) []pick {
	var internet, narrowed bool
	for _, a := range args {
		options, _, _ := strings.Cut(a.value, ":")
		internet = internet || hasLetter(a.with(options), "i")
		narrowed = narrowed || a.value == "-a"
		if strings.HasSuffix(strings.ToLower(options), "udp") || strings.HasSuffix(a.value, ":ESTABLISHED") || a.unknown {
			return nil
		}
	}
	if !internet {
		return nil
	}
	ports := portsAfterColons(args)
	return []pick{{Search: Search{Ports: ports}, sockets: len(ports) == 0, some: narrowed}}
}

// fuserPicks reads `fuser 3000/tcp` and `fuser -n tcp 3000`.
func fuserPicks(args []word) []pick {
	var ports []int
	inTCP := slices.ContainsFunc(args, func(a word) bool { return a.value == "tcp" })
	for _, a := range args {
		if port, named := strings.CutSuffix(a.value, "/tcp"); named || inTCP {
			ports = appendPorts(ports, port)
		}
	}
	return portPicks(ports)
}

func portPicks(ports []int) []pick {
	if len(ports) == 0 {
		return nil
	}
	return []pick{{Search: Search{Ports: ports}}}
}

func portsAfterColons(args []word) (ports []int) {
	for _, a := range args {
		if at := strings.LastIndexByte(a.value, ':'); at >= 0 {
			ports = appendPorts(ports, strings.TrimRight(a.value[at+1:], " )"))
		}
	}
	return ports
}

// appendPorts reads 3000,4000-4002. Of a long list it takes the start.
func appendPorts(ports []int, list string) []int {
	const mostPorts = 256
	for item := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(item, "-")
		first, err := strconv.ParseUint(from, 10, 16)
		last, _ := strconv.ParseUint(to, 10, 16)
		for port := first; err == nil && port <= max(first, last) && len(ports) < mostPorts; port++ {
			ports = append(ports, int(port))
		}
	}
	return ports
}

// reshaping programs keep every line, or near enough, and take a column from it.
const reshaping names = "cat cut tr sort uniq tac tee paste column"

// maxFilters keeps the work in proportion to a long pipe.
const maxFilters = 8

// through returns what is left of a list after one filter.
func (p pick) through(name string, args []word) pick {
	patterns, invert, understood := linePatterns(name, args)
	switch {
	case !understood:
		p.some = true
	case len(patterns) == 0:
	case p.sockets && !invert:
		p.Ports = slices.Concat(p.Ports, portsInPattern(strings.Join(patterns, "|")))
		p.sockets = len(p.Ports) == 0
	case p.Listed && len(p.Filters) < maxFilters:
		pattern, err := regexp.Compile(strings.Join(patterns, "|"))
		if p.some = p.some || err != nil; err == nil {
			p.Filters = append(slices.Clip(p.Filters), LineFilter{pattern, invert})
		}
	default:
		p.some = true
	}
	return p
}

// portsInPattern finds the numbers in a pattern such as `:(3000|3001)\s`, but not those of an address.
func portsInPattern(pattern string) (ports []int) {
	for number := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }) {
		if number = strings.Trim(number, "."); len(number) > 1 {
			ports = appendPorts(ports, number)
		}
	}
	return ports
}

// linePatterns returns the regular expressions by which a filter keeps lines. With none it keeps them all.
func linePatterns(name string, args []word) (patterns []string, invert, understood bool) {
	switch {
	case reshaping.has(name), name == "tail" && strings.HasSuffix(join(args, "").value, "+2"):
		return nil, false, true
	case searching.has(name):
		return grepPatterns(name, args)
	case strings.HasSuffix(name, "awk") && len(args) > 0:
		// Of `/vite/ {print $2}`, the part before the action picks the lines.
		condition, action, _ := strings.Cut(args[len(args)-1].value, "{")
		condition = strings.ReplaceAll(strings.TrimSpace(condition), " && !/awk/", "")
		if !strings.HasPrefix(strings.TrimSpace(action), "print") {
			return nil, false, false
		}
		if strings.Count(condition, "/") == 2 && matchWord("/*/", condition) {
			return []string{strings.Trim(condition, "/")}, false, true
		}
		return nil, false, condition == "" || names("NR>1 NR!=1").has(strings.ReplaceAll(condition, " ", ""))
	}
	return nil, false, false
}

func grepPatterns(name string, args []word) (patterns []string, invert, understood bool) {
	spell, flags, edge := fromBasic, "", ""
	extended := func(pattern string) string { return pattern }
	if name != "grep" {
		spell = extended
	}
	s := scanner{rest: args, valued: "-e", clusters: true}
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		switch {
		case arg.value.unknown:
			return nil, false, false
		case arg.name == "" || arg.name == "-e":
			patterns = append(patterns, arg.value.value)
		case arg.name == "-v":
			invert = true
		case arg.name == "-i":
			flags = "i"
		case arg.name == "-w":
			edge = `\b`
		case arg.name == "-E" || arg.name == "-P":
			spell = extended
		case arg.name == "-F":
			spell = regexp.QuoteMeta
		case !names("-- -a --color* --line-buffered").has(arg.name):
			return nil, false, false
		}
	}
	for i, pattern := range patterns {
		patterns[i] = edge + "(?" + flags + ":" + spell(pattern) + ")" + edge
	}
	return patterns, invert, len(patterns) > 0
}

// fromBasic respells one of grep's basic expressions, in which \| is the operator and | the character.
func fromBasic(pattern string) string {
	var pairs []string
	for _, operator := range strings.Split("|(){}+?", "") {
		pairs = append(pairs, `\`+operator, operator, operator, `\`+operator)
	}
	return strings.NewReplacer(append(pairs, `\\`, `\\`)...).Replace(pattern)
}
