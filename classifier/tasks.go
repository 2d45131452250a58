package classifier

import (
	"slices"
	"strings"
)

// The parts of a task's name that tell what it does.
const (
	testParts      names = "test tests spec specs unittest pytest vitest jest"
	heavyTaskParts names = testParts + " e2e integration smoke playwright cypress coverage cov " +
		"bench benchmark benchmarks build rebuild compile bundle precompile lint eslint clippy vet check checks typecheck " +
		"tsc tsgo mypy pyright ci verify validate preflight precommit prepush qa install"
	// lightTaskParts win over those, as in clean-build and test:list.
	lightTaskParts names = "clean help list ls info version status logs hooks"
	browserParts   names = "e2e playwright cypress browser"
)

func taskParts(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(":-_#/", r) })
}

// weighTask judges a package script, a make target or a recipe by its name.
func weighTask(name string) weight {
	parts := taskParts(name)
	switch {
	case len(parts) == 0 || strings.Contains(name, "."): // a file
		return light
	case endlessScripts.has(parts[0]) && !heavyTaskParts.has(parts[len(parts)-1]), endlessTests.has(name), slices.ContainsFunc(parts, endlessVariants.has):
		return endless
	case slices.ContainsFunc(parts, lightTaskParts.has):
		return light
	case slices.ContainsFunc(parts, heavyTaskParts.has), name == "pre-commit", name == "pre-push":
		return heavy
	case endlessScripts.has(parts[len(parts)-1]): // web:dev, but not build:dev
		return endless
	}
	return light
}

// judgeTask judges a task that gets the arguments after its name.
func (w *walker) judgeTask(rule string, name word, args []word) verdict {
	if weighTask(name.value) != heavy {
		return verdict{}
	}
	parts := taskParts(name.value)
	k := check{rule: rule, valued: jsTestValued, watch: "--ui", light: "--list --listTests --showConfig --dry-run", scoped: true, neutral: "run"}
	k.browser = slices.ContainsFunc(parts, browserParts.has)
	if slices.ContainsFunc(parts, testParts.has) {
		k.valued, k.filters = jsTestValued+" -k", jsTestFilters+" -k"
	} else {
		k.filesOnly = true
	}
	return k.judge(w, args)
}
