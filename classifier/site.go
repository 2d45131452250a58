package classifier

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A site is a place where a prefix could go: a program that the request's shell
// starts itself, with all that this program starts in turn.
type site struct {
	node   *syntax.CallExpr
	source *source
	words  []word
	inner  [][]word
	// name is the program's, unless `command` or `exec` keeps a function from taking its place.
	name       string
	backquoted bool
	// stages has the place in a pipe for each time that the site was reached.
	stages []*stage

	// heavy and owned are the rules that ask for a prefix.
	heavy, owned string
	// An endless site starts a watcher or a server. A spared one must stay as it is.
	endless, spared bool
	// wrapped is true when the text itself runs it under tollrun.
	wrapped bool
	// writes is true when it runs git that must not be stopped half-way.
	writes bool

	segment Segment
	at      piece
	group   int
}

// rule names the rule that gives the site its prefix, if one does.
func (s *site) rule() string {
	if s.endless || s.spared || s.heavy == "" && s.writes {
		return ""
	}
	return cmp.Or(s.heavy, s.owned)
}

// record keeps a site that needs a prefix. In a loop or a function it keeps the
// others too: `for t in build dev; do npm run $t; done` has one site, and its
// second round rules out the prefix that its first needs.
func (w *walker) record(c context) {
	s := c.site
	if !w.req.Rewrite || s.rule() == "" && !c.repeated || !s.locate(w.req.Command) {
		return
	}
	if s.rule() == "" && !s.words[0].literal() {
		s.spared = true
	}
	earlier := w.sites[s.at.outer]
	if earlier == nil {
		if w.sites == nil {
			w.sites = map[int]*site{}
		}
		w.sites[s.at.outer] = s
		return
	}
	earlier.heavy, earlier.owned = cmp.Or(earlier.heavy, s.heavy), cmp.Or(earlier.owned, s.owned)
	earlier.endless, earlier.spared, earlier.writes = earlier.endless || s.endless, earlier.spared || s.spared, earlier.writes || s.writes
	earlier.stages = append(earlier.stages, s.stages...)
}

// spare keeps the prefix away from a variable that here names a function or a
// builtin, though elsewhere it may name a heavy program.
func (w *walker) spare(c context, name word) {
	if c.repeated && c.site == nil && !name.literal() {
		c.site = &site{source: c.source, words: []word{name}, backquoted: c.backquoted, spared: true}
		w.record(c)
	}
}

// locate finds the offset in the request at which the prefix goes.
func (s *site) locate(request string) bool {
	offset := int(s.words[0].node.Pos().Offset())
	if offset >= len(s.source.text) {
		return false
	}
	// Between backquotes the parser drops backslashes, and its offsets can be one too far.
	if s.backquoted && (offset == 0 || s.source.text[offset-1] == '\\' || s.source.text[offset] == '\\') {
		return false
	}
	if s.source.request {
		s.at.outer = offset
		return true
	}
	var ok bool
	s.at, ok = s.source.pieceAt(offset)
	return ok && !s.backquoted && strings.HasPrefix(request[min(s.at.outer, len(request)):], s.at.text)
}

func (s *site) describe() Segment {
	segment := segmentOf(s.source, s.node, s.words)
	segment.Rule, segment.Owned = s.rule(), s.heavy == ""
	return segment
}

func segmentOf(text *source, node *syntax.CallExpr, words []word) Segment {
	return Segment{Text: text.slice(words[0].node.Pos(), node.Args[len(node.Args)-1].End()), Argv: argvOf(words)}
}

// wanted lists the sites that ask for a prefix, in the order of the text.
func (w *walker) wanted() []*site {
	var sites []*site
	for _, s := range w.sites {
		if s.rule() != "" && w.functions[s.name] == nil && (s.heavy == "" || !s.besideQueued()) {
			sites = append(sites, s)
		}
	}
	slices.SortFunc(sites, func(a, b *site) int { return a.at.outer - b.at.outer })
	return sites
}
