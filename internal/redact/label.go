package redact

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tollrun/tollrun/internal/display"
)

// rewritePrefix begins the label of a rewritten command, and the command's text follows it.
const rewritePrefix = "agent: "

// LabelOf is the label of a job that was given none. argv is masked already.
func LabelOf(argv []string) string { return display.Cut(strings.Join(argv, " "), 70) }

// Label masks a label that a job was given. That is meant to be read, so any word or number stays,
// and so does an identifier that is the whole label: scripts find their jobs by it.
func (f Files) Label(label string) string {
	if text, rewritten := strings.CutPrefix(label, rewritePrefix); rewritten {
		return rewritePrefix + f.Text(text)
	}
	if leading(label, func(r rune) bool { return isAlphanumeric(r) || strings.ContainsRune("-_.", r) }) == label {
		return label
	}
	words := strings.Split(label, " ")
	for i, word := range words {
		if !isProse(word) {
			words[i] = f.word(word)
		}
	}
	return strings.Join(words, " ")
}

// isProse is true of words that may each end in a number, such as "née", "build-42" and "(shard3/8)".
func isProse(word string) bool {
	const maxNumber = 10
	for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune(`-_:.,/#'"()[]`, r) }) {
		letters := strings.TrimRightFunc(part, isDigit)
		foreign := leading(letters, unicode.IsLetter) == letters && strings.ContainsFunc(letters, func(r rune) bool { return r > unicode.MaxASCII })
		if letters == strings.ToUpper(letters) {
			letters = strings.ToLower(letters)
		}
		if !isCommon(part) && (len(part)-len(letters) > maxNumber || !foreign && !isCamelCase(letters)) {
			return false
		}
	}
	return !strings.Contains(word, "://")
}

// Public names a job to another session, to another user and in the log: by the label that it was given, or else
// by its program and its subcommand or task. A session's call has no argv, and its masked text as its label.
func Public(label string, argv []string) string {
	if text, rewritten := strings.CutPrefix(label, rewritePrefix); rewritten || len(argv) == 0 {
		argv = slices.DeleteFunc(strings.Fields(text), func(word string) bool { return strings.Contains(word, "=") })
	} else if label != "" && label != LabelOf(argv) {
		return label
	}
	if len(argv) == 0 {
		return ""
	}
	argv = slices.Concat(strings.Fields(argv[0]), argv[1:min(len(argv), 3)]) // the first may be a title
	if len(argv) == 0 || !isProgram(path.Base(argv[0])) {
		return Mask
	}
	return strings.Join(append([]string{path.Base(argv[0])}, argv[1:1+taskWords(argv)]...), " ")
}

// Without masks, in a message, the odd words of a command that it may quote.
func Without(message, command string) string {
	for run := range strings.FieldsFuncSeq(command, func(r rune) bool { return !isAlphanumeric(r) }) {
		if len(run) <= len(message) && !isCommon(run) && !isCamelCase(run) {
			message = strings.ReplaceAll(message, run, Mask)
		}
	}
	return message
}
