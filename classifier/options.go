package classifier

import "strings"

// names is a list of words with spaces between them, in which * stands for any
// text. Tables hold these and no maps, so that they cost nothing at start-up.
type names string

func (n names) has(word string) bool {
	for rest := string(n); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, " ")
		if name != "" && (name[0] == '*' || word != "" && name[0] == word[0]) && matchWord(name, word) {
			return true
		}
	}
	return false
}

// matchWord matches a pattern in which * stands for any text.
func matchWord(pattern, word string) bool {
	piece, pattern, wild := strings.Cut(pattern, "*")
	word, ok := strings.CutPrefix(word, piece)
	if !wild || !ok {
		return ok && word == ""
	}
	for {
		piece, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(word, piece)
		}
		if _, word, ok = strings.Cut(word, piece); !ok {
			return false
		}
	}
}

// An argument is an option with its value or, with no name, an operand.
type argument struct {
	name     string
	value    word
	hasValue bool
}

// A scanner reads a program's arguments.
type scanner struct {
	rest []word
	// valued options take the next word unless a value is attached.
	valued names
	// attached options take a value only in the same word, as in -U3.
	attached names
	// abbreviable are the long options that the start of their name stands for, as --har does for --hard.
	abbreviable names
	// clusters is true where -ab means -a -b.
	clusters bool
	// ended is true after "--".
	ended   bool
	current word
	letters string
}

func (s *scanner) next() (argument, bool) {
	if s.letters != "" {
		return s.letter(), true
	}
	if len(s.rest) == 0 {
		return argument{}, false
	}
	s.current, s.rest = s.rest[0], s.rest[1:]
	text := s.current.value
	switch {
	case s.ended || len(text) < 2 || text[0] != '-':
		return argument{value: s.current}, true
	case text == "--":
		s.ended = true
		return argument{name: text}, true
	case s.clusters && text[1] != '-' && !isNumber(text[1:]):
		s.letters = text[1:]
		return s.letter(), true
	}
	if name, value, ok := strings.Cut(text, "="); ok {
		return argument{s.abbreviable.complete(name), s.current.with(value), true}, true
	}
	return s.option(s.abbreviable.complete(text)), true
}

// complete returns the long option that begins with word, or else word. A program refuses a word that begins several.
func (n names) complete(word string) string {
	for name := range strings.FieldsSeq(string(n)) {
		if len(word) > len("--") && strings.HasPrefix(name, word) {
			return name
		}
	}
	return word
}

func (s *scanner) letter() argument {
	name, rest := "-"+s.letters[:1], s.letters[1:]
	s.letters = rest
	if rest == "" {
		return s.option(name)
	}
	if s.valued.has(name) || s.attached.has(name) {
		s.letters = ""
		return argument{name, s.current.with(rest), true}
	}
	return argument{name: name}
}

func (s *scanner) option(name string) argument {
	if len(s.rest) == 0 || !s.valued.has(name) {
		return argument{name: name}
	}
	value := s.rest[0]
	s.rest = s.rest[1:]
	return argument{name, value, true}
}

// from returns the words from the last operand on, given all that were scanned.
func (s *scanner) from(all []word) []word { return all[len(all)-len(s.rest)-1:] }

func isNumber(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
