// Package redact keeps secrets out of what is stored and shown. It does not try to recognise
// them: it keeps the words of a command that are plainly harmless, and masks all others.
package redact

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Mask stands for what was left out.
const Mask = "***"

// Files reports whether a word names a file, which makes it harmless. Nil knows of none.
type Files func(word string) bool

// In knows the files that a command in dir can name by a relative path, or beneath dir.
// It looks nowhere else, since another mount may hang.
func In(dir string) Files {
	const maxLooks = 64
	looks := 0
	return func(word string) bool {
		// Not Join: it would clean SECRET/.. into a path that exists.
		if !filepath.IsAbs(word) {
			word = dir + "/" + word
		}
		if looks++; dir == "" || looks > maxLooks || !strings.HasPrefix(word+"/", dir+"/") {
			return false
		}
		_, err := os.Lstat(word)
		return err == nil
	}
}

// Argv masks a command's words without a look at the disk.
func Argv(argv []string) []string { return Files(nil).Argv(argv) }

// Word masks one argument, whatever command it belongs to.
func Word(word string) string { return Files(nil).word(word) }

// Argv masks all of a command's words but its program, its subcommand or task, and the harmless ones.
func (f Files) Argv(argv []string) []string {
	clean := slices.Clone(argv)
	tasks := taskWords(argv)
	for i, word := range argv {
		switch {
		case i == 0:
			clean[i] = f.program(word)
		case i <= tasks:
		case isScript(argv[:i+1]):
			clean[i] = f.Text(word)
		default:
			clean[i] = f.word(word)
		}
	}
	return clean
}

func (f Files) program(word string) string {
	switch name := path.Base(word); {
	case strings.ContainsAny(word, " \t\n") && !f.has(word): // a title that the process gave itself
		return strings.Join(f.Argv(strings.Fields(word)), " ")
	case isCommon(word) || f.has(word):
		return word
	case isProgram(name):
		return name
	}
	return f.word(word)
}

func (f Files) has(word string) bool { return f != nil && f(strings.TrimSuffix(word, "/...")) }

// word keeps an argument whole or not at all, apart from a name in front: a part of a secret is one too.
func (f Files) word(word string) string {
	name, value, assigns := strings.Cut(word, "=")
	isOption := strings.HasPrefix(word, "-")
	switch {
	case isCommon(word):
		return word
	case isOption && !assigns && isOptionName(word):
		return word
	case assigns && (isOption && isOptionName(name) || !isOption && isVariable(name) && strings.Trim(value, "=") != ""):
		if !isCommon(value) && !f.has(value) {
			value = Mask
		}
		return name + "=" + value
	case isOption && isLetter(rune(word[1])): // -pSECRET
		return word[:2] + Mask
	case isOption:
		return "-" + Mask
	case f.has(word):
		return word
	}
	return Mask
}

// taskWords counts the words after the program that are its subcommand or task.
func taskWords(argv []string) int {
	if len(argv) < 2 {
		return 0
	}
	program, first := path.Base(argv[0]), argv[1]
	isPython := strings.HasPrefix(program, "python")
	leads := isPython && first == "-m" || runsByName.has(program) && leadsToTask.has(first)
	switch {
	case leads && len(argv) > 2 && isName(argv[2]):
		return 2
	case isName(first) && (hasTasks.has(program) || isPython && path.Ext(first) == ".py"):
		return 1
	}
	return 0
}

// isScript reports whether the last word is the text of a `sh -c`.
func isScript(argv []string) bool {
	option := argv[len(argv)-2]
	return shells.has(path.Base(argv[0])) && len(option) <= 4 && strings.HasPrefix(option, "-") && strings.HasSuffix(option, "c")
}
