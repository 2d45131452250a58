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
	// light options and verbs end at once. Those in watch never end.
	light, watch names
	// scoped is true for a test runner, which is light when given a file or directory.
	scoped bool
	// whole are the operands that stand for everything, besides ".". Those in
	// neutral say nothing either way.
	whole, neutral names

	// The rest counts only for Request.Wait.

	// tasks is true when a verb is also whatever weighTask calls heavy.
	tasks bool
	// browser is true for a test runner that is heavy even for one file.
	browser bool
	// listing options print the tests and run none.
	listing names
	// otherVerbs are light. Any other first operand of a bare runner is a filter, as in `vitest src`.
	otherVerbs names
}

type weight uint8

const (
	// light is a use of the program that the rule is not about.
	light weight = iota
	// instant ends at once, as with --help, and small is limited to a few files.
	instant
	small
	heavy
	// endless is a watcher or a server, which would hold a slot for good.
	endless
)

const (
	helpOptions  names = "--help -help -h --version -version"
	watchOptions names = "--watch --watchAll --watch-all --watch-path --watch-files --hot"
	// switches are known to take no value, in any test runner.
	switches names = "-v -vv -x -q -s -b -i -u -xv* --verbose --quiet --silent --run --ci --coverage --runInBand --no-* -race -short -json -cover"

	// ruleProject is the rule of Policy.Heavy.
	ruleProject = "project/heavy"
)

var projectCheck = check{rule: ruleProject}

// tool judges a program that starts no command of the user's.
func (w *walker) tool(c context, name string, words []word) {
	if !w.req.Wait { // the wait has read the tables already, for launchers too
		w.weighChecks(c, checks, name, words)
	}
	// To the rewrite, a server matters only beside other commands of the same site.
	if w.req.Wait || len(c.site.inner) > 0 {
		if verdict, _ := projectCheck.judge(w, words[1:]); verdict == endless || isServer(name, words[1:]) {
			c.site.endless = true
		}
	}
}

func (w *walker) weighChecks(c context, table []check, name string, words []word) {
	for i := range table {
		if k := &table[i]; k.programs.has(name) {
			w.weighCheck(c, k, words[1:], words)
		}
	}
}

func (w *walker) weighCheck(c context, k *check, args, whole []word) {
	verdict, verb := k.judge(w, args)
	if c.step != nil && verdict != light && !c.step.known {
		c.step.known, c.step.verb = true, verb
	}
	switch toolchain, _, _ := strings.Cut(k.rule, "/"); {
	case verdict == endless || w.policy.enables(toolchain):
		w.weigh(c, k.rule, verdict, whole)
	case verdict == heavy && w.req.Wait:
		w.explain("its rule " + k.rule + " is off: see admission.guard.toolchains")
	}
}

func (w *walker) weigh(c context, rule string, verdict weight, words []word) {
	switch {
	case verdict == endless:
		c.site.endless = true
	case verdict == instant:
		w.explain(reasonInstant)
	case verdict == small:
		w.explain(reasonFewFiles)
	case verdict != heavy || c.light || w.policy.Resource == "":
	case c.step != nil:
		if c.step.rule == "" && !w.skips(rule, words) {
			c.step.rule = rule
		}
	case !c.noPrefix && c.site.heavy == "" && !w.skips(rule, words):
		c.site.heavy = rule
	}
}

// skips reports whether the skip variable reaches a command, and notes its use.
func (w *walker) skips(rule string, words []word) bool {
	variable := w.switchOn("ADMISSION_SKIP")
	if variable == "" || !w.req.Rewrite && !w.req.Wait {
		return variable != ""
	}
	// The wait may have two rules for one command.
	argv := argvOf(words)
	if n := len(w.overrides); !w.req.Wait || n == 0 || !slices.Equal(w.overrides[n-1].Argv, argv) {
		w.overrides = append(w.overrides, Override{Rule: rule, Variable: variable, Argv: argv})
	}
	return true
}

// judge weighs one use of the program, and returns the verb that matched.
func (k *check) judge(w *walker, args []word) (verdict weight, verb string) {
	s := scanner{rest: args, valued: k.valued}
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
				return endless, verb
			}
		case helpOptions.has(arg.name), k.light.has(arg.name), isVerb && k.light.has(text), w.req.Wait && k.listing.has(arg.name):
			return instant, verb
		case (isVerb || k.anywhere) && k.verbs.has(text), task == heavy:
			matched, verb = true, cmp.Or(verb, text)
			operands++
		case arg.name == "":
			operands++
			if k.scoped {
				selected.add(w, k, arg.value, afterSwitch)
			}
		}
		afterSwitch = arg.name != "" && arg.name != "--" && !arg.hasValue && !switches.has(arg.name)
	}
	switch {
	case !matched && (!k.bare || operands > 0) && (!w.req.Wait || !k.bare || !k.scoped || k.otherVerbs.has(firstOperand(args))):
		return light, verb
	case selected.parts > 0 && !selected.broad && (!w.req.Wait || !k.browser && selected.parts <= maxFewFiles):
		return small, verb
	}
	return heavy, verb
}

// maxFewFiles is the most test files that make a small run for the wait.
const maxFewFiles = 3

// A selection is what the operands of a test runner pick.
type selection struct {
	// parts counts the operands that narrow the run, and broad is true if any does not.
	parts int
	broad bool
}

// add takes in an operand, which after an unknown option may be that option's value.
// Any name narrows a run for the rewrite. For the wait only a file does.
func (s *selection) add(w *walker, k *check, a word, afterSwitch bool) {
	switch {
	case a.value == "." || a.value == "./" || k.whole.has(a.value) || k.whole.has(a.written):
		s.broad = true
	case afterSwitch && !w.isPath(a):
	case w.req.Wait && (!w.isTestFile(a) || endToEndFiles.has(a.value)):
		s.broad = true
	default:
		s.parts++
	}
}

// endToEndFiles start a browser or a server, so one of them is no small run.
const endToEndFiles names = "e2e/* */e2e/*"

// testNames name one file without its extension: Button.test, tests.test_a.
const testNames names = "*.test *.spec *.test_* test_*"

func (w *walker) isTestFile(a word) bool {
	if strings.ContainsAny(a.value, "*?{") && !a.unknown {
		return false
	}
	file, _, _ := strings.Cut(a.value, ":") // a.py::test_one, a_spec.rb:12
	return (testExtensions.has(path.Ext(file)) || testNames.has(path.Base(file))) && w.stat(w.shell.dir, a) != Directory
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

// isPath tells a test file from the value of an option that no table knows.
func (w *walker) isPath(a word) bool {
	extension := path.Ext(a.value)
	return !a.certain() || strings.Contains(a.value, "/") || sourceExtensions.has(extension) || w.stat(w.shell.dir, a) != Missing
}

const (
	sourceExtensions names = ".js .jsx .mjs .cjs .ts .tsx .mts .cts .py .py::* .go"
	testExtensions   names = sourceExtensions + " .vue .svelte .rb .php .exs"
)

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
