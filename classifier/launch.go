package classifier

import (
	"slices"
	"strings"
)

// launch follows a program that the site's own program starts.
func (w *walker) launch(c context, words []word) stream {
	if len(words) == 0 || !w.descend(&c) {
		return stream{}
	}
	c.site.inner = append(c.site.inner, words)
	return w.run(c, words)
}

// run follows a program, and what it starts in turn.
func (w *walker) run(c context, words []word) stream {
	w.ran = true
	name, args := words[0].program(), words[1:]
	w.applyDenyRules(c, words)
	w.kill(c, words)
	c.light = c.light || matchesAny(w.policy.Light, words)
	c.step = w.beginStep(c, words)
	defer w.endStep(c, len(w.work.steps))
	if matchesAny(w.policy.Heavy, words) {
		w.apply(c, projectCheck.judge(w, args), words)
	}
	w.weigh(c, w.lookUp(checks, name, args), words)
	switch {
	case (name == "git" || strings.HasPrefix(name, "git-")) && !c.foreign:
		return w.git(c, words)
	case shells.has(name):
		return w.runShell(c, name, args)
	case (name == "rm" || name == "unlink") && !c.foreign:
		w.protectFiles(words)
	case name == "find":
		return w.find(c, args)
	case len(args) > 0 && (ownNames.has(name) || words[0].unknown || words[0].value == w.req.Bin):
		if out, ok := w.wrapper(c, args, ownNames.has(name)); ok {
			return out
		}
	}
	for i := range packageManagers {
		if manager := &packageManagers[i]; manager.programs.has(name) {
			return w.packageManager(c, manager, words)
		}
	}
	for i := range launchers {
		if l := &launchers[i]; l.programs.has(name) {
			if out, ok := w.through(c, l, words); ok {
				return out
			}
		}
	}
	w.noteServer(c, name, args)
	return w.output(c, name, args)
}

// ownNames are the programs whose `admission run` and `own` are wrappers.
const ownNames names = "tollrun harnery harn"

// wrapper follows a command that already runs under tollrun. Unless the program
// has one of our own names, a bare `run` is too common a word to count.
func (w *walker) wrapper(c context, args []word, own bool) (stream, bool) {
	queued := len(args) > 1 && args[0].value == "admission" && args[1].value == "run"
	if queued {
		args = args[1:]
		for at := c.stage; at != nil; at = at.outer {
			at.pipe.queued = at
		}
	} else if args[0].value != "own" && (args[0].value != "run" || !own) {
		return stream{}, false
	}
	c.site.spared, c.site.wrapped = true, true
	return w.through(c, &ownLauncher, args)
}

// through follows a launcher. It reports false if these words launch nothing.
func (w *walker) through(c context, l *launcher, words []word) (stream, bool) {
	s := scanner{rest: words[1:], valued: l.valued, attached: l.attached, clusters: !l.longOnly}
	verb, skip, clears := l.verbs != "", l.operands, l.clears
	c.noPrefix, c.foreign = c.noPrefix || l.noPrefix, c.foreign || l.foreign
	var assigns []word
	var replace string
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		switch name := arg.name; {
		case name == "" && verb && l.groups.has(arg.value.value):
		case name == "" && verb:
			verb = false
			if !l.verbs.has(arg.value.value) {
				return stream{}, false
			}
		case name == "" && l.assigns && arg.value.value == "-", l.clearing.has(name):
			clears = true
		case name == "" && l.assigns && strings.Contains(arg.value.value, "="), l.setting.has(name):
			assigns = append(assigns, arg.value)
		case name == "" && l.interprets && arg.value.value == "-": // the script is on standard input
			return stream{}, true
		case name == "" && (skip > 0 || l.afterDashes && !s.ended):
			skip--
		case name == "":
			c = w.environ(c, clears, assigns)
			return w.start(c, l, s.from(words), replace), true
		case l.inert.has(name), name == "--help", name == "--version":
			return stream{}, true
		case l.keeping.has(name):
			if arg.hasValue && !strings.Contains(arg.value.value, noLazyFetchVariable) {
				continue
			}
			clears = false
		case l.unsetting.has(name):
			w.vars.set(arg.value.value, variable{})
		case l.chdir.has(name):
			w.shell.dir = resolve(w.shell.dir, arg.value)
		case l.replacing.has(name):
			replace = "{}"
			if arg.hasValue {
				replace = arg.value.value
			}
		case name == "--watch" || strings.HasPrefix(name, "--watch-"):
			c.site.endless = true
		case l.module.has(name) && arg.hasValue:
			return w.launch(c, append([]word{arg.value}, s.rest...)), true
		case l.script.has(name) && arg.hasValue:
			return w.packageScript(c, arg.value, s.rest, words), true
		case l.text.has(name) && !verb:
			c = w.environ(c, clears, assigns)
			if arg.hasValue && !l.textGoesOn {
				return w.shellText(c, arg.value), true
			}
			return w.shellText(c, join(append([]word{arg.value}, s.rest...), " ")), true
		}
	}
	if l.feeds {
		return stream{feed: c.stdin.feed, pids: c.stdin.pids}, true
	}
	return stream{}, false
}

func (w *walker) environ(c context, clears bool, assigns []word) context {
	if clears {
		c.cleared = w.vars.tick()
	}
	for _, assign := range assigns {
		if name, value, ok := cutAssignment(assign); ok {
			w.vars.set(name, variable{word: value, exported: true})
		}
	}
	return c
}

// start runs the command that a launcher was given.
func (w *walker) start(c context, l *launcher, command []word, replace string) stream {
	c.site.endless = c.site.endless || l.endless
	if l.feeds {
		in := c.stdin.item()
		if list := slices.IndexFunc(command, func(a word) bool { return strings.HasPrefix(a.value, ":::") }); list >= 0 {
			in, command = feedOf(command[list:]).word(), command[:list]
		}
		if replace == "" && l.joins && slices.ContainsFunc(command, func(a word) bool { return strings.Contains(a.value, "{}") }) {
			replace = "{}"
		}
		command, c.stdin = fill(command, replace, in), stream{}
	}
	if l.joins {
		return w.shellText(c, join(command, " "))
	}
	if l.each {
		for _, text := range command {
			if !strings.HasPrefix(text.value, "-") {
				before := w.save()
				w.shellText(c, text.with(strings.Replace(text.value, "npm:", "npm run ", 1)))
				w.restore(before)
			}
		}
		return stream{}
	}
	if l.tasks {
		w.weigh(c, w.judgeTask(ruleTask, command[0], command[1:]), command)
	}
	return w.launch(c, command)
}

// fill puts the items of xargs or find in place of a marker, or else at the end.
func fill(command []word, marker string, item word) []word {
	command = slices.Clone(command)
	if marker == "" {
		item.added = true
		return append(command, item)
	}
	for i, a := range command {
		if strings.Contains(a.value, marker) {
			if a.written == "" {
				a.written = a.value
			}
			a.value, a.unknown, a.feed = strings.Replace(a.value, marker, item.value, maxMarkers), true, max(a.feed, item.feed)
			command[i] = a
		}
	}
	return command
}

// maxMarkers keeps nested launchers from multiplying a word.
const maxMarkers = 8

// find follows each -exec of a find.
func (w *walker) find(c context, args []word) stream {
	for len(args) > 0 {
		action := args[0].value
		args = args[1:]
		if !names("-exec -execdir -ok -okdir").has(action) {
			continue
		}
		end := slices.IndexFunc(args, func(a word) bool { return a.value == ";" || a.value == "+" })
		if end < 0 {
			end = len(args)
		}
		before := w.save()
		if strings.HasSuffix(action, "dir") {
			w.shell.dir = ""
		}
		w.launch(c, fill(args[:end], "{}", noFeed.word()))
		w.restore(before)
		args = args[end:]
	}
	return stream{}
}
