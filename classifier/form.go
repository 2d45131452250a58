package classifier

import (
	"cmp"
	"hash/fnv"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Form says what a command does, in words that are the same in every worktree
// and whatever wraps it. Past runs are filed under it. It may hold secrets, so
// store only its digests.
type Form struct {
	// Exact is "npm test foo" for `timeout 120 npm run test -- foo 2>&1 | tail`,
	// and "cd web; npm test foo" for the same in web/.
	Exact string
	// Family leaves out the arguments: "npm test". It is where an estimate for a
	// new variant starts.
	Family string
}

// Digest stands for Exact. It is empty if no program runs.
func (f Form) Digest() string { return digest(f.Exact) }

// FamilyDigest stands for Family. It equals the Digest of the command that has no arguments.
func (f Form) FamilyDigest() string { return digest(f.Family) }

func digest(text string) string {
	if text == "" {
		return ""
	}
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return strconv.FormatUint(hash.Sum64(), 16)
}

// quietOptions change what a command prints, and not what it does.
const quietOptions names = "-- -q --quiet --silent --verbose --color --color=* --no-color"

func formOf(steps []*step, worktree string) Form {
	var exact, family []string
	seen := map[string]bool{}
	for _, s := range steps {
		one := s.form(worktree)
		if !seen[one.Exact] {
			exact = append(exact, one.Exact)
		}
		if key := "\x00" + one.Family; !seen[key] {
			family, seen[key] = append(family, one.Family), true
		}
		seen[one.Exact] = true
	}
	return Form{strings.Join(exact, " && "), strings.Join(family, " && ")}
}

func (s *step) form(worktree string) Form {
	program := s.programName(worktree)
	exact := []string{program}
	for _, a := range s.words[1:] {
		if !quietOptions.has(a.value) {
			exact = append(exact, relativeTo(worktree, a.value))
		}
	}
	family := []string{program}
	if verb := s.familyVerb(); verb != "" {
		family = append(family, verb)
	}
	form := Form{quoteAll(exact), quoteAll(family)}
	// Each script that `python -` reads is a program of its own.
	if s.stdin.hasText {
		form.Exact += " <" + digest(s.stdin.text)
	}
	if dir := relativeTo(worktree, filepath.Clean(s.dir)); dir != "." {
		cd := "cd " + quote(dir) + "; "
		form = Form{cd + form.Exact, cd + form.Family}
	}
	return form
}

// familyVerb takes a plain first argument for the subcommand of a program that no table knows.
func (s *step) familyVerb() string {
	if s.known || len(s.words) < 2 {
		return s.verb
	}
	first := s.words[1].value
	if strings.HasPrefix(first, "-") || strings.ContainsAny(first, "/.= \n$") || isNumber(first) {
		return ""
	}
	return first
}

// installDirs hold tools, which are the same wherever they are installed.
var installDirs = []string{"node_modules/", "venv/", "vendor/bin/", "site-packages/"}

// programName is a tool's bare name, or the path of a script.
func (s *step) programName(worktree string) string {
	program := s.words[0]
	path := program.value
	if !strings.Contains(path, "/") {
		return cmp.Or(canonicalName(program.program()), path)
	}
	if s.known || slices.ContainsFunc(installDirs, func(dir string) bool { return strings.Contains(path, dir) }) ||
		filepath.IsAbs(path) && strings.Contains(relativeTo(worktree, path), "/bin/") {
		return canonicalName(program.program())
	}
	if s.dir != "" && filepath.IsAbs(path) && relativeTo(worktree, path) != path {
		path = relativeTo(s.dir, path)
	}
	return relativeTo(worktree, filepath.Clean(path))
}

// canonicalName gives the name that people type for a tool's entry script.
func canonicalName(name string) string {
	const entryScripts names = "tsc.js jest.js mocha.js eslint.js vite.js vitest.mjs pnpm.cjs yarn.js npm-cli.js"
	if entryScripts.has(name) {
		return strings.TrimSuffix(strings.TrimSuffix(name, filepath.Ext(name)), "-cli")
	}
	return name
}

// relativeTo takes root away from a path in it, or from the path in --option=path.
func relativeTo(root, text string) string {
	switch root = strings.TrimSuffix(root, "/"); {
	case root == "":
		return text
	case text == root:
		return "."
	}
	if rest, ok := strings.CutPrefix(text, root+"/"); ok {
		return cmp.Or(rest, ".")
	}
	return strings.Replace(text, "="+root+"/", "=", 1)
}
