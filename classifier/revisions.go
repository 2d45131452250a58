package classifier

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// A revisionWalk is what the arguments of git log and its like ask for.
type revisionWalk struct {
	// included and excluded are the revisions to start from and to stop at.
	included, excluded []string
	paths              []word
	// blobs are the paths of REV:PATH operands.
	blobs []word
	// stat tells what a path is in the checkout.
	stat func(word) PathKind
	// limit is what -n allows. It counts only the commits shown, so it does not limit a search.
	limit extent
	// fed is the list that the revisions come from.
	fed feed

	// cut is true when a date, a merge or a bisection ends the walk.
	manyRefs, excludesRemotes, cut, noWalk, vague bool
	onlyMerges, onlyRoots, diffsMerges, greps     bool
	searches, filtersDiffs, follows, lines        bool
	patch, quiet, namesOnly, summary, fullDiff    bool
	showsObjects, counts, printsMissing           bool
	// walks is true after a count or --do-walk, which make git show follow parents.
	walks bool
	// needle is what a search looks for.
	needle word
}

const (
	revisionValued names = "-n -S -G -L -O -I -l -o --max-count --skip --grep --grep-reflog --author --committer --since --after " +
		"--until --before --since-as-filter --max-age --min-age --find-object --diff-filter --diff-merges --diff-algorithm " +
		"--date --glob --exclude --encoding --output --output-directory --decorate-refs --decorate-refs-exclude --stat-width " +
		"--anchored --src-prefix --dst-prefix --line-prefix --word-diff-regex --ignore-matching-lines --min-batch-size"
	formatPatchValued names = "-o -v --output-directory --output --reroll-count --subject-prefix --to --cc --base --range-diff " +
		"--interdiff --start-number --suffix --in-reply-to --signature --add-header --max-count"
	grepValued names = "-e -f -A -B -C -m --max-count --max-depth --threads --context --after-context --before-context"

	patchOptions names = "-p -u -U -c --patch --patch-with-* --unified --binary --cc --dd --remerge-diff --diff-merges --stat " +
		"--stat-* --numstat --shortstat --dirstat -X --compact-summary --check"
	mergeDiffOptions names = "-m -c --cc --dd --remerge-diff --diff-merges --first-parent"
	refOptions       names = "--all --branches --tags --remotes --glob --reflog"
)

func (w *walker) revisions(g *gitCall) *revisionWalk {
	if g.walk != nil {
		return g.walk
	}
	r := &revisionWalk{limit: all, stat: func(a word) PathKind { return w.stat(g.at.Dir, a) }}
	g.walk = r
	s := scanner{rest: g.args, valued: revisionValued, attached: "-U -M -C -B -X", clusters: true}
	// skip counts the operands that are not revisions.
	skip, negated := 0, false
	switch g.verb {
	case "grep":
		s.valued, s.attached, skip = grepValued, "-O", 1
	case "bundle":
		skip = 2
	case "history":
		skip = 1
	case "format-patch":
		s.valued = formatPatchValued
	}
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		switch {
		case arg.name == "" && skip > 0:
			skip, r.needle = skip-1, arg.value
		case arg.name == "" && (s.ended || len(r.paths) > 0):
			r.paths = append(r.paths, arg.value)
		case arg.name == "":
			r.operand(arg.value, negated)
		case g.verb == "grep":
			if arg.name == "-e" || arg.name == "-f" {
				skip, r.needle = 0, arg.value
			}
			// A "--" in front of the pattern only ends the options.
			s.ended = s.ended && skip == 0
		case arg.name == "-n" && g.verb == "format-patch": // it numbers the patches
		case arg.name == "--not":
			negated = !negated
		case arg.name == "--stdin":
			r.fed = max(r.fed, g.stdin)
		case refOptions.has(arg.name) && negated:
			r.excluded = append(r.excluded, arg.name)
			r.excludesRemotes = r.excludesRemotes || arg.name == "--remotes" || arg.name == "--all"
		default:
			r.option(arg)
		}
	}
	return r
}

func (r *revisionWalk) option(arg argument) {
	switch arg.name {
	case "-n", "--max-count":
		r.limit, r.walks = extentOfCount(arg.value), true
	case "-S", "-G":
		r.searches, r.needle = true, arg.value
	case "--find-object":
		r.searches = true
	case "-L":
		r.lines = true
	case "--follow":
		r.follows = true
	case "--grep":
		r.greps = true
	case "--diff-filter":
		r.filtersDiffs = true
	case "--since", "--after", "--since-as-filter", "--max-age", "--merge", "--bisect":
		r.cut = true
	case "--no-walk", "--do-walk":
		r.noWalk, r.walks = arg.name == "--no-walk", arg.name == "--do-walk"
	case "-s", "--no-patch":
		r.patch, r.summary, r.namesOnly, r.quiet = false, false, false, true
	case "--quiet", "-q":
		r.quiet = true
	case "--name-only", "--name-status":
		r.namesOnly = true
	case "--raw", "--summary":
		r.summary = true
	case "--full-diff":
		r.fullDiff = true
	case "--merges":
		r.onlyMerges = true
	case "--max-parents":
		r.onlyRoots = arg.value.value == "0"
	case "--count", "--disk-usage":
		r.counts = true
	case "--missing":
		r.printsMissing = strings.HasPrefix(arg.value.value, "print")
	default:
		if isNumber(arg.name[1:]) {
			r.limit, r.walks = extentOfCount(word{value: arg.name[1:]}), true
		}
		r.manyRefs = r.manyRefs || refOptions.has(arg.name)
		r.diffsMerges = r.diffsMerges || mergeDiffOptions.has(arg.name)
		r.patch = r.patch || patchOptions.has(arg.name) && arg.value.value != "off" && arg.value.value != "none"
		// The count may be a variable, as in -$N.
		if arg.name == "-$" {
			r.limit, r.walks = some, true
		}
	}
}

func extentOfCount(count word) extent {
	n, err := strconv.Atoi(count.value)
	switch {
	case count.unknown:
		return some
	case err != nil || n < 0 || n > maxBounded:
		return all
	}
	return few
}

// operand takes in a word before any "--", which git tries as a revision and as a path.
func (r *revisionWalk) operand(a word, negated bool) {
	text := a.value
	r.fed = max(r.fed, a.feed)
	from, to, isRange := strings.Cut(text, "..")
	isRange = isRange && !strings.HasSuffix(from, "/") && !strings.HasPrefix(to, "/") && text != ".."
	revision, blob, isBlob := strings.Cut(text, ":")
	switch {
	case isBlob && revision != "" && !isRange && !strings.Contains(revision, "@{"):
		r.showsObjects, r.blobs = true, append(r.blobs, word{value: blob, unknown: strings.Contains(blob, "$")})
		r.included = append(r.included, revision)
	case isRange:
		r.excluded, r.included = append(r.excluded, from), append(r.included, strings.TrimPrefix(to, "."))
	case strings.HasSuffix(text, "^!"), strings.HasSuffix(text, "^-"):
		text = text[:len(text)-2]
		r.excluded, r.included = append(r.excluded, text+"^"), append(r.included, text)
	case negated != strings.HasPrefix(text, "^"):
		r.excluded = append(r.excluded, strings.TrimPrefix(text, "^"))
	case a.unknown:
		r.vague, r.included = r.vague || a.feed == noFeed, append(r.included, text)
	case a.glob || strings.ContainsAny(text, "*?") || strings.HasPrefix(text, ":") || !isObjectName(text) && r.stat(a) != Missing:
		r.paths = append(r.paths, a)
	default:
		r.included = append(r.included, text)
	}
}

func isObjectName(text string) bool {
	return strings.HasPrefix(text, "HEAD") || len(text) >= 40 && strings.Trim(text, "0123456789abcdef") == ""
}

// span tells how many commits the walk covers.
func (r *revisionWalk) span() extent {
	size := all
	switch {
	case len(r.excluded) == 1 && len(r.included) <= 1 && !r.manyRefs:
		tip := ""
		if len(r.included) == 1 {
			tip = r.included[0]
		}
		size = distance(r.excluded[0], tip)
	case len(r.excluded) > 0:
		size = some
	case r.noWalk:
		size = few
	case r.vague && !r.manyRefs:
		size = some // the variable may hold a range
	}
	if r.cut {
		return min(size, some)
	}
	return size
}

// given tells how many commits are handed to the command, one by one or at once.
func (r *revisionWalk) given(filter Filter) extent {
	switch {
	case r.fed >= allCommits, r.fed == fileCommits && filter == Treeless, len(r.included) > maxBounded:
		return all
	case r.fed != noFeed:
		return some
	}
	return few
}

// distance sizes from..to where both count back from one revision, as HEAD~5..HEAD does.
func distance(from, to string) extent {
	base, far := ancestry(from)
	tip, near := ancestry(to)
	switch {
	case base != tip || strings.Contains(base, "$") && far == near:
		return some
	case far-near > maxBounded:
		return all
	}
	return few
}

// ancestry splits main~3^ into main and 4.
func ancestry(revision string) (base string, back int) {
	for {
		i := strings.LastIndexAny(revision, "~^")
		if i < 0 {
			break
		}
		steps, err := strconv.ParseUint(revision[i+1:], 10, 24)
		if i+1 == len(revision) {
			steps = 1
		} else if err != nil || revision[i] == '^' && steps > 1 {
			break
		}
		revision, back = revision[:i], back+int(steps)
	}
	if revision == "" || revision == "@" {
		revision = "HEAD"
	}
	return revision, back
}

// singleFiles reports whether the command is limited to a few files, each named in full.
func (r *revisionWalk) singleFiles() bool {
	files := r.paths
	if len(files) == 0 && len(r.blobs) == len(r.included) {
		files = r.blobs
	}
	files = slices.DeleteFunc(slices.Clone(files), func(a word) bool { return names(":!* :^* :(exclude)*").has(a.value) })
	return !r.fullDiff && len(files) > 0 && len(files) <= maxBounded && !slices.ContainsFunc(files, func(a word) bool { return !r.isFile(a) })
}

// fileNames are how a file is told from a directory when the checkout has neither.
const fileNames names = "*file .*rc .*ignore .env README LICENSE"

func (r *revisionWalk) isFile(a word) bool {
	text := strings.TrimPrefix(a.value, ":/")
	if a.unknown || text == "" || strings.ContainsAny(text, "*?") || text[0] == ':' || strings.HasSuffix(text, "/") {
		return false
	}
	if kind := r.stat(word{value: text}); kind != Missing {
		return kind == File
	}
	name := path.Base(text)
	return !strings.Contains(name, "[") && name != ".." && (strings.LastIndexByte(name, '.') > 0 || fileNames.has(name))
}
