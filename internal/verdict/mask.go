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
	numbers := map[string]int{}
	mask := func(argv []string) []string {
		return maskWords(argv, func(word string) string {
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
		})
	}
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
