package classifier

import (
	"slices"
	"strings"
)

// A packageManager runs the scripts of a package.json and the programs in node_modules.
type packageManager struct {
	programs names
	valued   names
	// Verbs that: run the script named next; run a program; stand for the test
	// script; only say where the next verb acts.
	run, exec, test, spread names
	// install are the verbs that fetch packages. With installsBare, so does no verb.
	install      names
	installsBare bool
	// own are verbs of its own that look like a script's name.
	own names
	// ownsOptions is true when options after the script's name are still the
	// manager's, up to "--". It also means that no program runs without exec.
	ownsOptions bool
}

var packageManagers = []packageManager{
	{
		programs: "npm npm-cli.js", ownsOptions: true,
		valued: "-w -C -c -p --workspace --prefix --package --call --loglevel --registry --cache --userconfig --script-shell --node-options",
		run:    "run run-script rum urn", exec: "exec x", test: "t tst it cit install-test install-ci-test",
		install: "install i ci clean-install add update up upgrade rebuild",
	},
	{
		programs: "pnpm pnpm.cjs",
		valued: "-F -C --filter --filter-prod --dir --package --reporter --loglevel --workspace-concurrency --resume-from " +
			"--test-pattern --changed-files-ignore-pattern",
		run: "run run-script", exec: "exec dlx", test: "t tst it install-test", spread: "recursive multi m",
		install: "install i add update up upgrade rebuild fetch",
	},
	{
		programs: "yarn yarnpkg yarn.js yarn-*js",
		valued:   "--cwd --package --from --include --exclude --jobs -j --mutex --cache-folder --modules-folder --registry",
		run:      "run", exec: "exec dlx", spread: "workspaces foreach", install: "install add up upgrade", installsBare: true,
	},
	{
		programs: "bun", valued: "-F -r -p -e --filter --cwd --config --preload --env-file --package --elide-lines --shell --eval --print",
		run: "run", exec: "x", own: "build", install: "install i ci add a update",
	},
}

// packageScripts are the heavy scripts. Each also stands for its name:variant forms.
var packageScripts = []check{
	{
		rule: "node/test", rewrite: ifWhole, programs: "test", valued: jsTestValued, watch: "-w --ui", light: "--listTests --showConfig",
		scoped: true, filters: jsTestFilters, neutral: "run",
	},
	{rule: "node/build", rewrite: always, programs: "build", watch: "-w"},
	{rule: "node/typecheck", rewrite: always, programs: "typecheck type-check check-types", watch: "-w"},
}

// installCheck judges a package manager's words after the verb.
var installCheck = check{rule: ruleNodeInstall, light: "--dry-run --package-lock-only --lockfile-only"}

// endlessScripts start a watcher or a server, as a name or as a variant.
const (
	endlessScripts  names = "dev start serve watch preview storybook"
	endlessVariants names = "watch watch-* *-watch serve"
	// endlessTests open a runner's window.
	endlessTests names = "test:ui test:*:ui test:debug test:*:debug test:*:open"
)

func (w *walker) packageManager(c context, m *packageManager, words []word) stream {
	s := scanner{rest: words[1:], valued: m.valued}
	var runs, execs, filtered, workspace bool
	// chosen are the options before the verb that pick packages, for the step.
	var chosen []word
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		verb := arg.value.value
		switch {
		case names("-v -h --version --help").has(arg.name):
			return stream{}
		case arg.name == "--watch" || arg.name == "--hot":
			c.site.endless = true
		case execs && arg.hasValue && (arg.name == "-c" || arg.name == "--call"):
			return w.shellText(c, arg.value)
		case execs && arg.name == "-p" && !arg.hasValue && len(s.rest) > 0:
			s.rest = s.rest[1:] // yarn's -p takes a package after dlx, and nothing after foreach
		case names("-C --dir --cwd --prefix").has(arg.name):
			w.shell.dir = resolve(w.shell.dir, arg.value)
		case arg.name != "":
			filtered = filtered || arg.name == "--filter" || arg.name == "-F"
			if names("-r -F -w --recursive --filter --workspace --workspaces").has(arg.name) {
				chosen = append(chosen, word{value: arg.name + arg.value.value})
			}
		case workspace:
			workspace, chosen = false, append(chosen, arg.value)
		case execs && strings.Contains(verb, " "):
			return w.shellText(c, join(s.from(words), " "))
		case execs:
			return w.launch(c, s.from(words))
		case runs:
			return w.scriptOrProgram(c, m, s.from(words), words, chosen)
		case m.install.has(verb):
			w.weigh(c, installCheck.judge(w, s.rest), words)
			return stream{}
		case m.run.has(verb), m.exec.has(verb):
			runs, execs = m.run.has(verb), m.exec.has(verb)
		case m.spread.has(verb):
		case verb == "workspace":
			workspace = true
		case m.own.has(verb) && !filtered:
			return stream{}
		case m.test.has(verb):
			return w.scriptOrProgram(c, m, append([]word{{value: "test"}}, s.rest...), words, chosen)
		default:
			return w.scriptOrProgram(c, m, s.from(words), words, chosen)
		}
	}
	if m.installsBare && !runs && !execs {
		w.weigh(c, installCheck.judge(w, nil), words)
	}
	return stream{}
}

// scriptOrProgram follows a name that a package manager was told to run.
func (w *walker) scriptOrProgram(c context, m *packageManager, command, whole, chosen []word) stream {
	name, args := command[0], command[1:]
	defer c.step.describeScript(whole[0], command, chosen)
	if m.ownsOptions {
		var passed []word
		s := scanner{rest: args, valued: m.valued}
		for arg, ok := s.next(); ok; arg, ok = s.next() {
			switch {
			case arg.name == "-v":
				return stream{}
			case !m.valued.has(arg.name):
				passed = append(passed, s.current)
			}
		}
		args = passed
	} else {
		args = withoutFilters(args)
	}
	w.packageScript(c, name, args, whole)
	switch {
	case name.value == "tsc":
		return w.launch(c, append([]word{name}, withoutDashes(args)...))
	case m.ownsOptions || names("env link install test").has(name.value):
		return stream{}
	}
	return w.launch(c, command)
}

// withoutFilters drops the workspace filters, whose values are not test files.
func withoutFilters(args []word) []word {
	var kept []word
	for i := 0; i < len(args); i++ {
		if names("--filter -F --cwd --dir -C").has(args[i].value) {
			i++
		} else {
			kept = append(kept, args[i])
		}
	}
	return kept
}

// withoutDashes drops the "--" that ends the manager's own options.
func withoutDashes(args []word) []word {
	return slices.DeleteFunc(slices.Clone(args), func(a word) bool { return a.value == "--" })
}

func (w *walker) packageScript(c context, name word, args, whole []word) stream {
	parts := strings.Split(name.value, ":")
	if endlessScripts.has(parts[0]) || endlessTests.has(name.value) || slices.ContainsFunc(parts, endlessVariants.has) {
		c.site.endless = true
		return stream{}
	}
	args = withoutDashes(args)
	w.weigh(c, w.lookUp(packageScripts, parts[0], args), whole)
	w.weigh(c, w.judgeTask(ruleNodeScript, name, args), whole)
	return stream{}
}

// describeScript spells `pnpm --filter ui run -s test a` as `pnpm test a --filterui`,
// so that all the ways to run a script have one Form.
func (s *step) describeScript(manager word, command, chosen []word) {
	s.words = slices.DeleteFunc(slices.Concat([]word{manager}, command, chosen), func(a word) bool { return a.value == "-s" })
	s.known, s.verb, s.opaque = true, command[0].value, true
}
