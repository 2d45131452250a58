package classifier

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A function is a shell function, or with no body an alias.
type function struct {
	body *syntax.Stmt
	// context and dir are those of the definition.
	context        context
	dir            string
	called, active bool
}

func (w *walker) define(c context, node *syntax.FuncDecl) {
	f := &function{body: node.Body, context: c, dir: w.shell.dir}
	w.declared = append(w.declared, f)
	if node.Name != nil {
		w.name(node.Name.Value, f)
	}
}

func (w *walker) name(name string, f *function) {
	if w.functions == nil {
		w.functions = map[string]*function{}
	}
	w.functions[name] = f
}

func (w *walker) callFunction(c context, f *function, args []word) stream {
	if f.active || !w.spend(int(f.body.End().Offset()-f.body.Pos().Offset())) {
		return stream{}
	}
	outer := w.shell.args
	f.called, f.active, w.shell.args = true, true, args
	c.source, c.backquoted, c.repeated = f.context.source, f.context.backquoted, true
	out := w.statement(c, f.body)
	f.active, w.shell.args = false, outer
	return out
}

// uncalled judges the functions declared since from that nothing was seen to
// call: a trap or a later command may.
func (w *walker) uncalled(from int) {
	for i := from; i < len(w.declared); i++ {
		if f := w.declared[i]; !f.called {
			before := w.save()
			w.shell.dir = f.dir
			c := f.context
			c.uncalled = true
			w.callFunction(c, f, nil)
			w.restore(before)
		}
	}
	w.declared = w.declared[:from]
}

// call follows one simple command.
func (w *walker) call(c context, node *syntax.CallExpr) stream {
	if len(node.Args) > 0 && node.Args[0].Lit() == "eval" && w.functions["eval"] == nil {
		return w.eval(c, node)
	}
	words := w.words(c, node.Args)
	mark := w.vars.mark()
	for _, assign := range node.Assigns {
		w.assign(c, assign, len(words) > 0)
	}
	if len(words) == 0 {
		return stream{}
	}
	if len(node.Assigns) > 0 && words[0].value != "read" {
		defer w.vars.restore(mark)
	}
	c = w.joined(c)
	f := w.functions[words[0].value]
	if f != nil && f.body != nil {
		w.spare(c, words[0])
		return w.callFunction(c, f, words[1:])
	}
	command, movable := afterModifiers(words)
	switch {
	case len(command) == 0:
		w.spare(c, words[0])
		if len(words) == 3 && words[1].value == "-v" {
			return streamOf(words[2])
		}
		return stream{}
	case builtins.has(command[0].value):
		w.spare(c, command[0])
		w.applyDenyRules(c, command)
		w.kill(c, command)
		return w.builtin(c, command[0].value, command[1:])
	}
	defer w.restore(w.save())
	c.command = command
	if c.site != nil {
		return w.launch(c, command)
	}
	c.site = &site{node: node, words: command, source: c.source, backquoted: c.backquoted, stages: []*stage{c.stage}}
	// The prefix cannot go into the middle of what a variable holds.
	if skipped := len(words) - len(command); skipped > 0 {
		c.site.spared = !movable || slices.ContainsFunc(words[:skipped], func(a word) bool { return !a.literal() })
	} else {
		c.site.name = command[0].value
	}
	c.site.spared = c.site.spared || w.shell.cramped
	out := w.run(c, command)
	w.record(c)
	return out
}

// afterModifiers skips the builtins that only say how to run a command. It
// returns nothing when they run none, and false when they would act on the
// wrapper in place of the command.
func afterModifiers(words []word) (command []word, movable bool) {
	movable = true
	for len(words) > 0 && names("command exec builtin noglob nocorrect repeat").has(words[0].value) {
		if words[0].value == "repeat" { // zsh's `repeat 3 tsc`
			words = words[min(2, len(words)):]
			continue
		}
		s := scanner{rest: words[1:], valued: "-a", clusters: true}
		arg, ok := s.next()
		for ; ok && arg.name != ""; arg, ok = s.next() {
			if arg.name == "-v" || arg.name == "-V" {
				return nil, false
			}
			movable = movable && (arg.name == "--" || arg.name == "-p")
		}
		if !ok || words[0].value == "builtin" && !builtins.has(arg.value.value) {
			return nil, false
		}
		words = s.from(words)
	}
	return words, movable
}

// builtins are never given a prefix: the wrapper could not run them.
const builtins names = ". : [ alias bg bind break builtin caller cd command compgen complete continue declare dirs disown echo " +
	"enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout mapfile popd printf " +
	"pushd pwd read readarray readonly return set shift shopt source test times trap true type typeset ulimit umask " +
	"unalias unset wait"

func (w *walker) builtin(c context, name string, args []word) stream {
	switch name {
	case "cd", "pushd", "popd":
		w.changeDir(c, name, args)
	case "read", "mapfile", "readarray":
		in := c.stdin.item()
		if name == "read" && !c.looping {
			in = noFeed.word() // one line of the list
		}
		w.vars.set("REPLY", variable{word: in})
		for _, a := range args {
			if syntax.ValidName(a.value) {
				w.vars.set(a.value, variable{word: in})
			}
		}
	case "disown":
		w.work.detaches = true
	case "wait":
		w.work.waits = true
	case "unset":
		for _, a := range args {
			w.vars.set(a.value, variable{})
		}
	case "set":
		w.shell.set(args)
	case "ulimit":
		w.shell.ulimit(args)
	case "shift":
		if len(args) > 0 || len(w.shell.args) == 0 {
			w.shell.args = nil
		} else if !w.shell.args[0].added {
			w.shell.args = w.shell.args[1:]
		}
	case "alias":
		for _, a := range args {
			if alias, _, ok := strings.Cut(a.value, "="); ok && w.functions[alias] == nil {
				w.name(alias, &function{})
			}
		}
	case "eval":
		return w.script(c, sourceOf(join(args, " ")), c.source.language)
	case "trap":
		if len(args) > 0 && args[0].value == "--" {
			args = args[1:]
		}
		if len(args) > 1 {
			defer w.restore(w.save())
			w.script(c, sourceOf(args[0]), c.source.language)
		}
	case "source", ".":
		w.ran = true
		if len(args) > 0 && args[0].value == "/dev/stdin" && c.stdin.hasText {
			return w.scriptOnStdin(c, c.source.language)
		}
	}
	return w.output(c, name, args)
}
