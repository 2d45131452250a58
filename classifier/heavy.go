package classifier

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A check describes when one tool is heavy.
type check struct {
	// rule is "<toolchain>/<name>".
	rule     string
	programs names
	// verbs, if set, are the subcommands that are heavy. With anywhere they may
	// be any argument, as targets are, and with bare none is heavy too.
	verbs          names
	anywhere, bare bool
	valued         names
	// light options and verbs end at once, or only list the tests. Those in watch never end.
	light, watch names
	// tasks is true when a verb is also whatever weighTask calls heavy.
	tasks bool
	// neutral operands say nothing either way.
	neutral names
	// rewrite says which of its heavy uses may get a prefix.
	rewrite rewriteScope

	// scoped is true when operands pick the files, packages or tests to check.
	// With filesOnly, an operand that is no file may mean anything.
	scoped, filesOnly bool
	// whole are the operands that stand for everything, besides ".".
	whole names
	// otherVerbs are light. Any other first operand of a bare, scoped tool picks tests, as in `vitest parser`.
	otherVerbs names
	// filters are the options that pick tests by name.
	filters names
	// With a slow option, or in a browser, even one test is heavy.
	slow    names
	browser bool
}

// The rewrite takes fewer commands than wait for a turn, because a wrong guess
// there costs the user a permission prompt.
type rewriteScope uint8

const (
	never rewriteScope = iota
	// ifWhole leaves out a run whose operands name parts, however large.
	ifWhole
	always
)

type weight uint8

const (
	// light is a use of the program that the rule is not about.
	light weight = iota
	// instant ends at once, as with --help, and narrow runs a few of the tests.
	instant
	narrow
	heavy
	// endless is a watcher or a server, which would hold a slot for good.
	endless
)

// A verdict is what one check makes of one command.
type verdict struct {
	rule   string
	weight weight
	// verb is the subcommand or task that matched.
	verb string
	// rewrite is true if the command may get a prefix.
	rewrite bool
}

const (
	helpOptions  names = "--help -help -h --version -version"
	watchOptions names = "--watch --watchAll --watch-all --watch-path --watch-files --hot"
	// switches are known to take no value, in any test runner.
	switches names = "-v -vv -x -q -s -b -i -u -xv* --verbose --quiet --silent --run --ci --coverage --runInBand --no-* -race -short -json -cover " +
		"--release --lib --all-features --nocapture --exact"

	// ruleProject is the rule of Policy.Heavy.
	ruleProject = "project/heavy"
)

var projectCheck = check{rule: ruleProject, rewrite: always}

// noteServer marks the site of a program that runs until it is stopped.
func (w *walker) noteServer(c context, name string, args []word) {
	if projectCheck.judge(w, args).weight == endless || isServer(name, args) {
		c.site.endless = true
	}
}

// lookUp returns the verdict of the first row that is about the command, unless any row finds a watcher.
func (w *walker) lookUp(table []check, name string, args []word) (first verdict) {
	for i := range table {
		if k := &table[i]; k.programs.has(name) {
			if v := k.judge(w, args); v.weight == endless || first.weight == light {
				first = v
			}
		}
	}
	return first
}

// weigh applies a table's verdict on a command, if its toolchain is on.
func (w *walker) weigh(c context, v verdict, words []word) {
	if v.weight == light {
		return
	}
	if !c.step.known {
		c.step.known, c.step.verb = true, v.verb
	}
	if toolchain, _, _ := strings.Cut(v.rule, "/"); !w.policy.enables(toolchain) {
		v.rewrite = false
		if v.weight == heavy {
			w.explain("its rule " + v.rule + " is off: see admission.guard.toolchains")
			return
		}
	}
	w.apply(c, v, words)
}

func (w *walker) apply(c context, v verdict, words []word) {
	switch v.weight {
	case endless:
		c.site.endless = true
	case instant:
		w.explain(reasonInstant)
	case narrow:
		c.step.narrow = true
		w.explain(reasonNarrow)
	case light, heavy:
	}
	if v.weight != heavy && !v.rewrite || c.light || w.policy.Resource == "" || w.skips(v.rule, words) {
		return
	}
	if v.weight == heavy {
		c.step.rule = cmp.Or(c.step.rule, v.rule)
	}
	if v.rewrite && !c.noPrefix && !c.foreign {
		c.site.heavy = cmp.Or(c.site.heavy, v.rule)
	}
}

// skips reports whether the skip variable reaches a command, and notes its use once.
func (w *walker) skips(rule string, words []word) bool {
	variable := w.switchOn("ADMISSION_SKIP")
	if variable == "" {
		return false
	}
	argv := argvOf(words)
	if n := len(w.work.skipped); n == 0 || !slices.Equal(w.work.skipped[n-1].Argv, argv) {
		w.work.skipped = append(w.work.skipped, Override{Rule: rule, Variable: variable, Argv: argv})
	}
	return true
}

// judge weighs one use of the program.
func (k *check) judge(w *walker, args []word) verdict {
	s := scanner{rest: args, valued: k.valued}
	v := verdict{rule: k.rule}
	matched, operands := k.verbs == "" && !k.tasks, 0
	var selected selection
	// afterSwitch is true when the next word may be the value of an option that the table lacks.
	afterSwitch := false
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		text := s.current.value
		isVerb := arg.name == "" && (k.anywhere || operands == 0)
		task := light
		if k.tasks && isVerb && !s.ended {
			task = weighTask(text)
		}
		switch {
		case arg.name == "" && k.anywhere && (isNumber(text) || strings.Contains(text, "=") || afterSwitch && arg.value.unknown):
		case arg.name == "" && k.neutral.has(text), strings.HasPrefix(text, "+"):
		case watchOptions.has(arg.name), k.watch.has(arg.name), (isVerb || arg.hasValue) && k.watch.has(text), task == endless:
			if !switchedOff(arg, s.rest) {
				v.weight = endless
				return v
			}
		case helpOptions.has(arg.name), k.light.has(arg.name), isVerb && k.light.has(text):
			v.weight = instant
			return v
		case (isVerb || k.anywhere) && k.verbs.has(text), task == heavy:
			matched, v.verb = true, cmp.Or(v.verb, text)
			operands++
		case arg.name == "--":
			// What follows goes to the tests, which have options too.
			s.ended = !k.scoped || !matched
		case arg.name != "":
			selected.addOption(k, arg)
		default:
			operands++
			if k.scoped && (!afterSwitch || w.isPath(arg.value) || k.isWhole(arg.value)) {
				selected.addOperand(w, k, arg.value)
			}
		}
		afterSwitch = arg.name != "" && arg.name != "--" && !arg.hasValue && !switches.has(arg.name)
	}
	if !matched && (!k.bare || operands > 0 && (!k.scoped || k.otherVerbs.has(firstOperand(args)))) {
		return v
	}
	v.weight = heavy
	if selected.narrow() && !k.browser {
		v.weight = narrow
	}
	v.rewrite = k.rewrite == always || k.rewrite == ifWhole && (selected.parts == 0 || selected.whole)
	return v
}

func firstOperand(args []word) string {
	if i := slices.IndexFunc(args, func(a word) bool { return !strings.HasPrefix(a.value, "-") }); i >= 0 {
		return args[i].value
	}
	return ""
}

// switchedOff recognises --watch=false, and the -w that sets jest's workers.
func switchedOff(arg argument, rest []word) bool {
	value := arg.value.value
	if arg.name != "" && !arg.hasValue && len(rest) > 0 {
		value = rest[0].value
	}
	return arg.name != "" && (value == "false" || isNumber(strings.TrimSuffix(value, "%")))
}

// A server is a program that runs until it is stopped.
type server struct {
	programs names
	// verbs, if set, are the subcommands that serve. With bare, so does none.
	verbs names
	bare  bool
}

func isServer(name string, args []word) bool {
	if slices.ContainsFunc(args, func(a word) bool { return a.value == "--help" || a.value == "--version" }) {
		return false
	}
	verb := slices.IndexFunc(args, func(a word) bool { return !strings.HasPrefix(a.value, "-") && !isNumber(a.value) })
	return slices.ContainsFunc(servers, func(s server) bool {
		return s.programs.has(name) && (s.verbs == "" || verb < 0 && s.bare || verb >= 0 && s.verbs.has(args[verb].value))
	})
}

// matchesAny matches a command against the patterns of Policy.Heavy or Light.
func matchesAny(patterns []string, words []word) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		fields := strings.Fields(pattern)
		if len(fields) == 0 {
			return false
		}
		name := words[0].program()
		if strings.Contains(fields[0], "/") {
			fields[0], name = path.Clean(fields[0]), path.Clean(words[0].value)
		}
		return (matchWord(fields[0], name) || strings.HasSuffix(name, "/"+fields[0])) && matchWords(fields[1:], words[1:])
	})
}

// matchWords matches the first words. A lone * stands for any number of them.
func matchWords(fields []string, words []word) bool {
	f, at, star, resume := 0, 0, -1, 0
	for f < len(fields) {
		switch {
		case fields[f] == "*":
			star, resume = f, at
			f++
		case at < len(words) && matchWord(fields[f], words[at].value):
			f, at = f+1, at+1
		case star >= 0 && resume < len(words):
			resume++
			f, at = star+1, resume
		default:
			return false
		}
	}
	return true
}
