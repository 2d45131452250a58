package classifier

import (
	"path"
	"strings"
)

// A selection is what the arguments of a test runner or a linter pick.
type selection struct {
	// parts counts the operands that name less than everything. whole is true if any names everything.
	parts int
	whole bool
	// large is true if a part may well be most of the suite, as tests/ and *.test.ts are.
	large bool
	// filtered is true if an option picks tests by name.
	filtered bool
	// slow is true if even one of the tests picked is heavy.
	slow bool
}

// maxNarrowParts is the most files, packages or names that make a narrow run.
const maxNarrowParts = 3

const (
	// suiteDirs usually hold all of a project's tests.
	suiteDirs names = "test tests spec specs __tests__ src lib app apps packages"
	// endToEndFiles start a browser or a server.
	endToEndFiles names = "e2e */e2e e2e/* */e2e/*"
	// testNames name one file without its extension: Button.test, tests.test_a.
	testNames names = "*.test *.spec *.test_* test_*"
	// everyTest are the patterns for a name that leave no test out.
	everyTest names = ". ^ Test ^Test test"
)

func (s *selection) narrow() bool {
	few := s.parts > 0 && s.parts <= maxNarrowParts && !s.whole && !s.large
	return (few || s.filtered) && !s.slow
}

func (s *selection) addOption(k *check, option argument) {
	s.slow = s.slow || k.slow.has(option.name)
	if !k.filters.has(option.name) {
		return
	}
	pattern := strings.TrimSuffix(option.value.value, "*")
	excludes := strings.HasPrefix(pattern, "not ") || strings.HasPrefix(pattern, "!")
	if !option.hasValue || pattern != "" && !excludes && !everyTest.has(pattern) {
		s.filtered = true
	}
}

func (s *selection) addOperand(w *walker, k *check, a word) {
	if k.isWhole(a) {
		s.whole = true
		return
	}
	s.parts++
	s.slow = s.slow || endToEndFiles.has(a.value)
	switch {
	case w.isTestFile(a):
	case k.filesOnly, a.unknown, strings.ContainsAny(a.value, "*?{"), suiteDirs.has(path.Base(a.value)):
		s.large = true
	}
}

func (k *check) isWhole(a word) bool {
	return a.value == "." || a.value == "./" || k.whole.has(a.value) || k.whole.has(a.written)
}

func (w *walker) isTestFile(a word) bool {
	if strings.ContainsAny(a.value, "*?{") && !a.unknown {
		return false
	}
	file, _, _ := strings.Cut(a.value, ":") // a.py::test_one, a_spec.rb:12
	return (testExtensions.has(path.Ext(file)) || testNames.has(path.Base(file))) && w.stat(w.shell.dir, a) != Directory
}

// isPath tells a test file from the value of an option that no table knows.
func (w *walker) isPath(a word) bool {
	extension := path.Ext(a.value)
	return !a.certain() || strings.Contains(a.value, "/") || sourceExtensions.has(extension) || w.stat(w.shell.dir, a) != Missing
}

const (
	sourceExtensions names = ".js .jsx .mjs .cjs .ts .tsx .mts .cts .py .py::* .go"
	testExtensions   names = sourceExtensions + " .vue .svelte .rb .php .exs"
)
