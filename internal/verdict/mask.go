package verdict

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/redact"
)

// maskedObjectID begins the placeholder of a word that may be an object id, and as well a token.
const maskedObjectID = redact.Mask + "#"

// Masked returns the denial as it may be stored and shown, with the same verdict. Each word that is not plainly
// harmless becomes a numbered placeholder: equal words stay equal, and a word with an expansion keeps one.
// Command is masked from the start.
func (d Denial) Masked() Denial {
	placeholder := placeholders()
	return d.withCommands(func(argv []string) []string { return maskWords(argv, placeholder) })
}

// Public returns a masked denial as others than its owner may see it, with the same verdict. Beside
// programs and git's subcommands it keeps only the names of options that a verdict compares.
func (d Denial) Public() Denial {
	kept, starts := append([]string{noLazyFetch}, optionsWithValue...), []string{"-"}
	d.withCommands(func(argv []string) []string {
		if name := Subcommand(argv); IsGit(argv) && !strings.Contains(name, redact.Mask) {
			kept = append(kept, name)
		}
		for _, word := range argv {
			if strings.HasPrefix(word, "-") && expands(word) {
				starts = append(starts, literalStart(word))
			}
		}
		return argv
	})
	if IsKill(d.Argv) && !d.isWatched() {
		d.Command = "busybox " + d.Argv[0]
	} else {
		d.Command = redact.Public(d.Command, nil)
	}
	placeholder := placeholders()
	return d.withCommands(func(argv []string) []string {
		argv = slices.Clone(argv)
		for i, word := range argv {
			if i == 0 || slices.Contains(kept, word) {
				continue
			}
			var longest string
			for _, start := range starts {
				if strings.HasPrefix(word, start) {
					longest = max(longest, start)
				}
			}
			argv[i] = longest + placeholder(word)
		}
		return argv
	})
}

// Public returns a note as others than its owner may see it. A refusal's command is in the daemon's own words.
func (n Note) Public() Note {
	if n.Kind != Refusal {
		n.Command = redact.Public(n.Command, nil)
	}
	return n
}

// placeholders numbers words in the order in which they come.
func placeholders() func(word string) string {
	numbers := map[string]int{}
	return func(word string) string {
		if numbers[word] == 0 {
			numbers[word] = len(numbers) + 1
		}
		switch number := strconv.Itoa(numbers[word]); {
		case expands(word):
			return "$" + redact.Mask + number
		case isObjectID(word):
			return maskedObjectID + number
		default:
			return redact.Mask + number
		}
	}
}

// withCommands returns a copy in which every argv was changed.
func (d Denial) withCommands(mask func(argv []string) []string) Denial {
	d.Argv, d.Others, d.Execs, d.Permits = mask(d.Argv), slices.Clone(d.Others), slices.Clone(d.Execs), slices.Clone(d.Permits)
	for i := range d.Others {
		d.Others[i].Argv = mask(d.Others[i].Argv)
	}
	for i := range d.Permits {
		d.Permits[i].Argv = mask(d.Permits[i].Argv)
	}
	for i, exec := range d.Execs {
		d.Execs[i].Argv = mask(exec.Argv)
		if exec.Permit != nil {
			d.Execs[i].Permit = &Permit{Time: exec.Permit.Time, Argv: mask(exec.Permit.Argv), Override: exec.Permit.Override}
		}
	}
	return d
}

// Blur masks a denied command that is yet to be compared with execs. What it hides stands for any words.
func Blur(argv []string) (blurred []string, whole bool) {
	whole = true
	blurred = maskWords(argv, func(string) string {
		whole = false
		return "$" + redact.Mask
	})
	return blurred, whole
}

// maskWords masks a word alike wherever it stands, so that commands can still be compared.
func maskWords(argv []string, placeholder func(word string) string) []string {
	masked := slices.Clone(argv)
	for i, word := range argv {
		if i == 0 {
			masked[i] = redact.Argv([]string{path.Base(word)})[0]
		} else if kept := redact.Word(word); kept != word {
			masked[i] = strings.TrimSuffix(kept, redact.Mask) + placeholder(word)
		}
	}
	return masked
}
