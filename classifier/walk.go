package classifier

import (
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// A walker follows a text as a shell would run it, and notes what the rules say
// about each command on the way.
type walker struct {
	policy Policy
	repos  Repositories
	req    Request

	shell     shell
	vars      variables
	functions map[string]*function
	// declared lists the functions in order, so that those never called get judged.
	declared []*function
	// joint is the pipe that the current statement shares with its <(...) and >(...).
	joint *pipe
	// ran is true once a program may have changed the disk, and forked once one may run in the background.
	ran, forked bool
	// picks are the lists of pids that programs have printed.
	picks [][]pick
	// budget is how many more bytes may be read a second time.
	budget int

	// found caches the disk's repositories, and created holds those that the text makes.
	found   map[Location]Repository
	created map[string]Repository
	// stashes holds what the text has done to the stash of each repository.
	stashes map[string]*stashChanges

	// sites are keyed by their offset in the request.
	sites     map[int]*site
	denial    *denial
	overrides []Override
	// listGit, if set, gets the verdict on each git command, and then none is denied.
	listGit func(context, *gitCall, GitClass, string)
	// listDenial, if set, gets each denial that depends on more than git's own words.
	listDenial func(*denial)
	// onGit, if set, is told about each git command.
	onGit      func(*gitCall)
	diagnostic string
	// gaveUp is true past a limit.
	gaveUp bool
	// reparsed counts the bytes that salvage has read again.
	reparsed int

	work findings
	// skipsText is true when text that is handed to a shell is not followed.
	skipsText bool
}

// context is what a command inherits from the constructs around it.
type context struct {
	source *source
	depth  int
	// site is the command that would get the prefix. It is nil where the shell
	// that reads the request runs the command itself.
	site  *site
	stage *stage
	stdin stream
	// captured is true when a pipe or $(...) takes the output, and toHead when it goes to head.
	captured, toHead bool
	backquoted       bool
	// repeated is true in a function or loop that is followed more than once.
	repeated bool
	// looping is true in any loop.
	looping bool
	// rounds is how often the loops around this place are followed.
	rounds int
	// light is true beneath a command that matches a light pattern.
	light bool
	// noPrefix is true where commands are denied but not rewritten.
	noPrefix bool
	// foreign is true inside a container, whose repositories and processes are not ours.
	foreign bool
	// background is true beneath &, and uncalled in a function that nothing calls.
	background, uncalled bool
	// command is the nearest simple command, and step the nearest program.
	command []word
	step    *step
	// cleared is the tick of the variables' clock at which the environment was
	// emptied, as by env -i, and started the one at which this shell began. A
	// variable set before cleared is gone, as is an unexported one set before started.
	cleared, started int
}

const (
	// maxRounds bounds how often a loop over known words is followed.
	maxRounds = 16
	// wordCost is what one word of a list takes from the budget.
	wordCost = 16
)

func newWalker(policy Policy, repos Repositories, req Request) *walker {
	return &walker{
		policy: policy, repos: repos, req: req,
		shell:  shell{dir: req.Dir},
		budget: MaxCommandBytes + 2*maxRounds*len(req.Command),
	}
}

func (w *walker) getenv(name string) string {
	if w.req.Getenv == nil {
		return ""
	}
	return w.req.Getenv(name)
}

func (w *walker) note(diagnostic string) {
	if w.diagnostic == "" {
		w.diagnostic = diagnostic
	}
}

func (w *walker) giveUp(reason string) {
	if !w.gaveUp {
		w.gaveUp, w.diagnostic = true, reason
	}
}

// spend keeps the work in proportion to the text, whatever its variables and
// functions multiply to.
func (w *walker) spend(bytes int) bool {
	w.budget -= bytes
	if w.budget < 0 {
		w.giveUp("the command's functions, variables and inner shells expand to more text than is read")
	}
	return !w.gaveUp
}

// descend reports whether the walk may go one level deeper.
func (w *walker) descend(c *context) bool {
	c.depth++
	if c.depth > MaxNesting {
		w.giveUp(fmt.Sprintf("the command is nested more than %d deep", MaxNesting))
	}
	return !w.gaveUp && w.denial == nil
}

// saved is the state that a subshell cannot change.
type saved struct {
	shell shell
	mark  int
}

func (w *walker) save() saved { return saved{w.shell, w.vars.mark()} }

func (w *walker) restore(s saved) {
	w.shell = s.shell
	w.vars.restore(s.mark)
}

func (w *walker) list(c context, stmts []*syntax.Stmt) (out stream) {
	for i, stmt := range stmts {
		next := w.statement(c, stmt)
		w.shell.settle()
		if i > 0 {
			next = stream{feed: max(out.feed, next.feed)}
		}
		out = next
	}
	return out
}

func (w *walker) subshell(c context, stmts []*syntax.Stmt) stream {
	defer w.restore(w.save())
	return w.list(c, stmts)
}

func (w *walker) statement(c context, stmt *syntax.Stmt) stream {
	if stmt == nil || !w.descend(&c) {
		return stream{}
	}
	if stmt.Background || stmt.Disown {
		w.forked = true
		c.background, w.work.detaches = true, w.work.detaches || stmt.Disown
		defer w.restore(w.save())
	}
	outer := w.joint
	w.joint = nil
	defer func() { w.joint = outer }()
	for _, redirect := range stmt.Redirs {
		w.redirect(&c, redirect)
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		return w.call(c, call)
	}
	return w.compound(w.joined(c), stmt.Cmd)
}

func (w *walker) redirect(c *context, redirect *syntax.Redirect) {
	var in stream
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		in = streamOf(w.heredoc(*c, redirect))
	case syntax.WordHdoc:
		in = streamOf(w.word(*c, redirect.Word))
	case syntax.RdrIn:
		in.feed = w.word(*c, redirect.Word).feed
	default:
		w.word(*c, redirect.Word)
		c.toHead = c.toHead && redirect.N != nil && redirect.N.Value != "1"
		return
	}
	if redirect.N == nil || redirect.N.Value == "0" {
		c.stdin = in
	}
}

func (w *walker) compound(c context, command syntax.Command) (out stream) {
	switch node := command.(type) {
	case *syntax.BinaryCmd:
		if isPipe(node) {
			return w.pipeline(c, node)
		}
		return w.andOr(c, node)
	case *syntax.Block:
		return w.list(c, node.Stmts)
	case *syntax.Subshell:
		return w.subshell(c, node.Stmts)
	case *syntax.TimeClause:
		return w.statement(c, node.Stmt)
	case *syntax.IfClause:
		var branches [][]*syntax.Stmt
		w.list(c, node.Cond)
		for branches = append(branches, node.Then); node.Else != nil; node = node.Else {
			branches = append(branches, slices.Concat(node.Else.Cond, node.Else.Then))
		}
		return w.branches(c, branches...)
	case *syntax.CaseClause:
		var branches [][]*syntax.Stmt
		w.word(c, node.Word)
		for _, item := range node.Items {
			w.words(c, item.Patterns)
			branches = append(branches, item.Stmts)
		}
		return w.branches(c, branches...)
	case *syntax.WhileClause:
		c.looping = true
		w.list(c, node.Cond)
		return w.branches(c, node.Do)
	case *syntax.ForClause:
		c.looping = true
		return w.loop(c, node)
	case *syntax.FuncDecl:
		w.define(c, node)
	case *syntax.DeclClause:
		w.declare(c, node)
	case nil:
	default:
		defer w.restore(w.save())
		w.within(c, node)
	}
	return out
}

// within judges the commands anywhere inside a node that has no meaning of its own here.
func (w *walker) within(c context, root syntax.Node) {
	if root == nil || !w.descend(&c) {
		return
	}
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			w.statement(c, node)
		case *syntax.CmdSubst:
			w.substitution(c, node)
		case *syntax.ProcSubst:
			w.processSubstitution(c, node)
		default:
			return true
		}
		return false
	})
}

// chain lists the operands of a run of operators, which the parser nests to the left.
func chain(node *syntax.BinaryCmd) (first *syntax.Stmt, links []*syntax.BinaryCmd) {
	for pipes := isPipe(node); ; {
		links = append(links, node)
		left, ok := node.X.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(left) != pipes || len(node.X.Redirs) > 0 {
			slices.Reverse(links)
			return node.X, links
		}
		node = left
	}
}

func isPipe(node *syntax.BinaryCmd) bool { return node.Op == syntax.Pipe || node.Op == syntax.PipeAll }

func (w *walker) andOr(c context, node *syntax.BinaryCmd) stream {
	first, links := chain(node)
	out := w.statement(c, first)
	for _, link := range links {
		if link.Op == syntax.AndStmt || w.shell.settle() {
			next := w.statement(c, link.Y)
			next.feed = max(next.feed, out.feed)
			if out.hasText {
				next.hasText = false
			}
			out = next
			continue
		}
		// What follows || is for when things go wrong.
		before := w.save()
		out.feed = max(out.feed, w.statement(c, link.Y).feed)
		w.shell = before.shell
		w.vars.doubt(before.mark)
	}
	return out
}

// branches follows alternatives. Afterwards the directory is known only if
// those that change it agree.
func (w *walker) branches(c context, branches ...[]*syntax.Stmt) (out stream) {
	before := w.shell
	after := before
	for _, branch := range branches {
		mark := w.vars.mark()
		out.feed = max(out.feed, w.list(c, branch).feed)
		w.vars.doubt(mark)
		if moved := w.shell.dir; moved != before.dir {
			if after.dir != before.dir && after.dir != moved {
				w.shell.dir = ""
			}
			after = w.shell
		}
		w.shell = before
	}
	w.shell = after
	return out
}

// loop follows the body once for each word of a short, known list, and else once.
func (w *walker) loop(c context, node *syntax.ForClause) (out stream) {
	iter, ok := node.Loop.(*syntax.WordIter)
	if !ok || iter.Name == nil {
		w.within(c, node.Loop)
		return w.branches(c, node.Do)
	}
	items := w.words(c, iter.Items)
	rounds := max(c.rounds, 1) * len(items)
	if rounds == 0 || rounds > maxRounds || slices.ContainsFunc(items, func(a word) bool { return !a.certain() }) {
		items = []word{streamOf(join(items, " ")).item()}
	} else {
		c.rounds, c.repeated = rounds, true
	}
	for _, item := range items {
		w.vars.set(iter.Name.Value, variable{word: item})
		out.feed = max(out.feed, w.list(c, node.Do).feed)
	}
	return out
}
