package redact

import (
	"path"
	"strings"
)

// Command returns what may be stored of a shell call: the one command in text whose words
// are argv, without its secrets. If argv is empty, that is the text's first line, or only its
// first word if the line has more commands: `echo SECRET | sudo -S` gives nothing else away.
func Command(text string, argv []string) string {
	if len(argv) == 0 {
		first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
		if strings.ContainsAny(first, ";&|<>") {
			clean := Text(first)
			return clean[:indexAnyOrEnd(clean, " \t;&|<>")] + " …"
		}
		if rest != "" {
			return Text(first) + " …"
		}
		return Text(first)
	}
	if StandsAlone(text, argv) {
		return Text(strings.TrimSpace(text))
	}
	words := Argv(argv)
	for i, word := range words {
		// A word with an expansion still has the quotes that it was written with.
		if word == "" || strings.ContainsAny(word, " \t\r\n;&|<>()'\"\\") && !strings.ContainsAny(word, "$`") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// StandsAlone reports whether text surely is nothing but the command whose words are argv.
func StandsAlone(text string, argv []string) bool {
	text = strings.TrimSpace(text)
	program, _, _ := strings.Cut(text, " ")
	return len(argv) > 0 && path.Base(program) == path.Base(argv[0]) && !strings.Contains(program, "=") && !strings.ContainsAny(text, "\n;&|<>(`#")
}
