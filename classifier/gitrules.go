package classifier

// maxBounded is the most commits that count as a few.
const maxBounded = 50

// The rules that own a git command.
const (
	ruleNoLazyFetch = "git/no-lazy-fetch"
	ruleLimitedScan = "git/limited-scan"
	ruleFileHistory = "git/file-history"
	ruleMaintenance = "git/maintenance"
	ruleDownload    = "git/download"
)

// A shape is one kind of git command that costs something in a partial clone.
type shape struct {
	verbs names
	// with, if set, lists arguments of which one must be present. None of
	// without may be.
	with, without names
	// from is the lightest filter under which the shape applies.
	from Filter
	// reach tells how much of the history the command reads. A shape that has
	// it is denied when that is all, and owned when the text does not tell.
	reach reach
	rule  string
}

type reach uint8

const (
	// owned shapes get limits whatever their arguments. everything shapes are always denied.
	owned reach = iota
	everything
	// diffs reads the changes of each commit that it walks.
	diffs
	// named reads the commits that it is given.
	named
	// objects reads all that the commits it walks refer to.
	objects
	// piped reads the objects that it is fed.
	piped
	// paths compares a path in each commit that it walks.
	paths
	// since reads the commits of a range, where a lone REV means REV..HEAD.
	since
	// lastChanges walks back until it has seen each of its paths change.
	lastChanges
)

const (
	logVerbs names = "log whatchanged reflog"
	// localOnly options make git step over missing objects.
	localOnly     names = "--missing=print* --missing=allow-any --missing=allow-promisor --exclude-promisor-objects"
	objectOptions names = "--objects --objects-edge --objects-edge-aggressive"
)

// shapes is read from the top, and the first row that denies or owns decides.
var shapes = []shape{
	{verbs: logVerbs, reach: diffs, rule: RuleHistorySearch},
	{verbs: "grep show diff-tree", reach: named, rule: RuleHistorySearch},

	{verbs: "rev-list", with: objectOptions, without: localOnly + " --filter=blob:none --filter=tree:0", reach: objects, rule: RuleObjectEnumeration},
	{verbs: "rev-list", with: objectOptions, without: localOnly, from: Treeless, reach: objects, rule: RuleObjectEnumeration},
	{verbs: "cat-file", without: "--batch-all-objects", reach: piped, rule: RuleObjectEnumeration},
	{verbs: "fast-export", without: "--no-data", reach: objects, rule: RuleObjectEnumeration},
	{verbs: "format-patch", with: "--root", reach: objects, rule: RuleObjectEnumeration},
	{verbs: "format-patch", without: "--root", reach: since, rule: RuleObjectEnumeration},
	{verbs: "history", from: Treeless, reach: since, rule: RuleObjectEnumeration},
	{verbs: "last-modified", with: "-r -rt -tr --recursive", from: Treeless, reach: lastChanges, rule: RuleObjectEnumeration},
	{verbs: "last-modified", from: Treeless, rule: ruleFileHistory},
	{verbs: "fast-export backfill", from: Treeless, reach: objects, rule: RuleObjectEnumeration},
	{verbs: "bundle", with: "create", from: Treeless, reach: objects, rule: RuleObjectEnumeration},
	{verbs: "pack-objects", with: "--all", without: localOnly, from: Treeless, reach: everything, rule: RuleObjectEnumeration},
	{verbs: "repo", with: "structure", from: Treeless, reach: everything, rule: RuleObjectEnumeration},
	{verbs: "commit-graph", with: "--changed-paths", from: Treeless, reach: everything, rule: RuleObjectEnumeration},

	{verbs: "blame annotate", rule: ruleFileHistory},
	{verbs: logVerbs, reach: paths, rule: ruleFileHistory},
	{verbs: "gc repack", rule: ruleMaintenance},
	{verbs: "maintenance", with: "run", rule: ruleMaintenance},
	{verbs: "fetch", with: "--refetch", rule: ruleDownload},
	{verbs: "backfill", rule: ruleDownload},
}

type finding struct {
	class GitClass
	rule  string
}

// An extent is how much of the history a command reads.
type extent uint8

const (
	few extent = iota
	// some is a range of unknown size, a single file's history, or what head lets through.
	some
	all
)

// shapeOf judges a git command as if it ran in a clone with that filter.
func (w *walker) shapeOf(g *gitCall, filter Filter) finding {
	for i := range shapes {
		s := &shapes[i]
		if !s.verbs.has(g.verb) || filter < s.from || s.with != "" && !g.has(s.with) || g.has(s.without) {
			continue
		}
		switch extent := w.extentOf(g, s.reach, filter); {
		case extent == all:
			return finding{GitDenied, s.rule}
		case extent == some && (s.reach == owned || s.reach == paths):
			return finding{GitOwned, s.rule}
		case extent == some:
			return finding{GitOwned, ruleLimitedScan}
		}
	}
	return finding{class: GitUntouched}
}

func (w *walker) extentOf(g *gitCall, how reach, filter Filter) extent {
	switch how {
	case owned:
		return some
	case everything:
		return all
	case piped:
		if feedOf(g.args) == missingObjects || g.stdin == missingObjects && g.has("--batch*") {
			return all
		}
		return few
	}
	r := w.revisions(g)
	switch how {
	case paths:
		if r.follows || r.lines || filter == Treeless && len(r.paths) > 0 {
			return some
		}
		return few
	case since:
		switch {
		case len(r.excluded) > 0 || r.manyRefs || r.walks:
			return min(r.span(), r.limit)
		case len(r.included) == 1:
			return distance(r.included[0], "HEAD")
		}
		return few
	case lastChanges:
		if len(r.paths) > 0 {
			return min(r.span(), some)
		}
		return r.span()
	case objects:
		if r.excludesRemotes {
			return few
		}
		return max(min(r.span(), r.limit), r.given(filter))
	}
	if !r.readsContent(g.verb, filter) {
		return few
	}
	reads := r.span()
	switch {
	case how != named, g.verb == "show" && (len(r.excluded) > 0 || r.walks):
	case g.verb == "show" && g.has("--all"): // a fetch for each branch and tag
	case g.verb == "show" && r.manyRefs:
		reads = some
	default:
		reads = few
	}
	if !r.searches && !r.filtersDiffs {
		reads = min(reads, r.limit)
	}
	if g.toHead && !r.searches {
		reads = min(reads, some)
	}
	reads = max(reads, r.given(filter))
	if r.lines || filter == Blobless && reads == all && r.singleFiles() {
		return min(reads, some)
	}
	return reads
}

// readsContent reports whether the command needs what the filter left out.
func (r *revisionWalk) readsContent(verb string, filter Filter) bool {
	if verb == "grep" || r.searches || r.showsObjects {
		return true
	}
	if r.onlyMerges && !r.diffsMerges {
		return false
	}
	patch := r.patch || verb == "show" && !r.quiet && !r.summary
	if filter == Treeless {
		return patch || r.namesOnly || r.summary || verb == "diff-tree" || verb == "whatchanged" && !r.quiet
	}
	return patch && !r.namesOnly
}

// feed tells what the output of a log or rev-list carries.
func (r *revisionWalk) feed() feed {
	switch size := min(r.span(), r.limit); {
	case r.counts || r.namesOnly || r.onlyRoots:
		return noFeed
	case r.printsMissing && size != few:
		return missingObjects
	case size == few:
		return r.fed
	case size == some || r.greps:
		return someCommits
	case r.singleFiles():
		return fileCommits
	}
	return allCommits
}
