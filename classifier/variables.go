package classifier

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A variable is what the text has put in a shell variable.
type variable struct {
	word
	// list holds the elements of an array.
	list     []word
	exported bool
	// born is the tick of the clock at which it was set. See context.cleared.
	born int
}

// variables holds the assignments so far, and can take the latest ones back.
type variables struct {
	byName map[string]variable
	undo   []binding
	clock  int
}

type binding struct {
	name string
	variable
}

func (v *variables) set(name string, value variable) {
	if v.byName == nil {
		v.byName = map[string]variable{}
	}
	v.undo = append(v.undo, binding{name, v.byName[name]})
	value.born = v.tick()
	v.byName[name] = value
}

func (v *variables) tick() int {
	v.clock++
	return v.clock
}

func (v *variables) mark() int { return len(v.undo) }

func (v *variables) restore(mark int) {
	for len(v.undo) > mark {
		last := v.undo[len(v.undo)-1]
		v.byName[last.name], v.undo = last.variable, v.undo[:len(v.undo)-1]
	}
}

// doubt forgets the values assigned since mark, in a branch that may not run.
func (v *variables) doubt(mark int) {
	for _, earlier := range v.undo[mark:] {
		now := v.byName[earlier.name]
		now.word, now.list = now.feed.word(), nil
		v.byName[earlier.name] = now
	}
}

// lookup finds a variable in the text's assignments or else in the environment.
func (w *walker) lookup(c context, name string) variable {
	v := w.vars.byName[name]
	switch {
	case v.born > c.cleared && (v.exported || v.born > c.started):
		return v
	case name == "PWD" && w.shell.dir != "":
		return variable{word: word{value: w.shell.dir}}
	case v.born == 0 && c.cleared == 0:
		if value := w.getenv(name); value != "" {
			w.noteInherited(name, value)
			return variable{word: word{value: value}, exported: true}
		}
	}
	return variable{word: word{value: "${" + name + "}", unknown: true, feed: max(v.feed, feedNamed(name))}}
}

// environment returns the value that a new process gets, if it gets one.
func (w *walker) environment(c context, name string) (word, bool) {
	v := w.lookup(c, name)
	return v.word, v.exported
}

// switchOn returns the spelling under which one of tollrun's own variables is 1.
// The hook reads it from the text, so it holds even where sudo would drop it.
func (w *walker) switchOn(suffix string) string {
	for _, name := range spellings(suffix) {
		if value, ok := w.environment(context{}, name); ok && value.value == "1" {
			return name
		}
	}
	return ""
}

func spellings(suffix string) [2]string { return [2]string{"TOLLRUN_" + suffix, "HARNERY_" + suffix} }

// assign carries out NAME=value, or the bare NAME of an export.
func (w *walker) assign(c context, node *syntax.Assign, export bool) {
	if node.Name == nil {
		if name, value, ok := cutAssignment(w.word(c, node.Value)); ok {
			w.vars.set(name, variable{word: value, exported: export})
		}
		return
	}
	v := w.lookup(c, node.Name.Value)
	v.exported = v.exported || export || w.shell.exportAll
	switch {
	case node.Array != nil:
		v.list = []word{}
		for _, element := range node.Array.Elems {
			w.within(c, element.Index)
			if element.Value != nil {
				v.list = append(v.list, w.words(c, []*syntax.Word{element.Value})...)
			}
		}
		v.word = feedOf(v.list).word()
	case !node.Naked:
		v.word, v.list = w.word(c, node.Value), nil
		v.glob = false
	}
	if node.Append || node.Index != nil {
		w.within(c, node.Index)
		v.word, v.list = v.feed.word(), nil
	}
	w.vars.set(node.Name.Value, v)
}

func cutAssignment(a word) (name string, value word, ok bool) {
	name, text, ok := strings.Cut(a.value, "=")
	return name, a.with(text), ok && syntax.ValidName(name)
}

// declare carries out export, declare, local and their like.
func (w *walker) declare(c context, node *syntax.DeclClause) {
	exports, withdraws := node.Variant.Value == "export", false
	for _, prefix := range node.Assigns {
		w.within(c, prefix)
	}
	for _, arg := range node.Args {
		if arg.Name == nil && arg.Value != nil {
			flags := arg.Value.Lit()
			withdraws = withdraws || flags == "+x" || exports && flags == "-n"
			exports = exports || strings.HasPrefix(flags, "-") && strings.Contains(flags, "x")
		}
		w.assign(c, arg, exports)
		if withdraws && arg.Name != nil {
			w.vars.set(arg.Name.Value, variable{word: w.lookup(c, arg.Name.Value).word})
		}
	}
}

// parameter expands $name, ${name} and ${name:-default}. Other forms are unknown.
func (w *walker) parameter(c context, node *syntax.ParamExp) word {
	if node.Param == nil {
		w.within(c, node)
		return noFeed.word()
	}
	name := node.Param.Value
	value := w.lookup(c, name).word
	if n, err := strconv.Atoi(name); err == nil && n > 0 && len(w.shell.args) > 0 {
		if last := w.shell.args[len(w.shell.args)-1]; n <= len(w.shell.args) {
			value = w.shell.args[n-1]
		} else if last.added {
			value = last
		}
	} else if name == "@" || name == "*" || name == "0" {
		value.feed = max(value.feed, feedOf(w.shell.args))
	}
	if index, ok := node.Index.(*syntax.Word); ok && isNumber(index.Lit()) && !c.looping {
		value.feed = noFeed // one element of the list
	}
	switch {
	case node.Excl || node.Length || node.Index != nil || node.Slice != nil || node.Repl != nil || node.Flags != nil || len(node.Modifiers) > 0:
		w.within(c, node)
		return value.feed.word()
	case node.Exp != nil:
		fallback := w.word(c, node.Exp.Word)
		if node.Exp.Op != syntax.DefaultUnset && node.Exp.Op != syntax.DefaultUnsetOrNull {
			return value.feed.word()
		}
		if value.value == "" || value.unknown && w.vars.byName[name].born == 0 && !isNumber(name) {
			value = fallback
		}
	}
	if !w.spend(len(value.value)) {
		return noFeed.word()
	}
	return value
}

// elements returns the words of $@ or ${name[@]}, or nil if they are not known.
func (w *walker) elements(c context, node *syntax.ParamExp) []word {
	if node.Param == nil || node.Excl || node.Length || node.Slice != nil || node.Repl != nil || node.Exp != nil {
		return nil
	}
	if node.Param.Value == "@" {
		return w.shell.args
	}
	if index, ok := node.Index.(*syntax.Word); ok && index.Lit() == "@" {
		return w.lookup(c, node.Param.Value).list
	}
	return nil
}
