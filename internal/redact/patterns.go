package redact

import (
	"slices"
	"strings"
)

// hereDocuments masks the body of each, and keeps the line that ends it. The text may be
// cut, or lie within quotes, so no parser can do this.
func hereDocuments(text string) string {
	if !strings.Contains(text, "<<") {
		return text
	}
	var clean strings.Builder
	var open []string // the delimiters that are yet to come
	masked := false
	for line := range strings.Lines(text) {
		if len(open) > 0 {
			// What follows the delimiter closes the quotes that the document lies in.
			rest, ok := strings.CutPrefix(strings.TrimLeft(line, "\t"), open[0])
			if !ok || strings.TrimRight(rest, "\r\n") != "" && !strings.ContainsAny(rest[:1], `'")`) {
				if !masked {
					clean.WriteString(mask + "\n")
				}
				masked = true
				continue
			}
			open, masked = open[1:], false
		}
		clean.WriteString(line)
		open = append(open, delimiters(line)...)
	}
	return clean.String()
}

// delimiters lists the words that end the here-documents which a line opens.
func delimiters(line string) (words []string) {
	for {
		_, rest, found := strings.Cut(line, "<<")
		if !found {
			return words
		}
		line = strings.TrimLeft(rest, "<")
		word := strings.TrimLeft(strings.TrimPrefix(line, "-"), " \t")
		word = strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(word[:indexAnyOrEnd(word, " \t\r\n;&|<>()")])
		// Neither a here-string nor a shift by a number opens one.
		if line == rest && strings.Trim(word, "0123456789") != "" {
			words = append(words, word)
		}
	}
}

// fields masks the value in `Authorization: VALUE` and in `"password": "VALUE"`.
func fields(text string) string {
	var clean strings.Builder
	for {
		before, rest, found := strings.Cut(text, ":")
		clean.WriteString(before)
		if !found {
			return clean.String()
		}
		clean.WriteByte(':')
		text = rest
		unquoted := strings.TrimRight(before, `"'\`)
		name := unquoted[strings.LastIndexFunc(unquoted, func(r rune) bool { return !isAlphanumeric(r) && r != '-' && r != '_' })+1:]
		if !isSecretName(name) {
			continue
		}
		// A commit's subject and a test's name have colons too: "auth: fix", "test:token:unit".
		isHeader := strings.Contains(strings.TrimLeft(name, "-"), "-") || slices.Contains([]string{"authorization", "cookie", "apikey"}, strings.ToLower(name))
		// A header's name is capitalised, and opens its word.
		lead := before[:len(unquoted)-len(name)]
		isHeader = isHeader || slices.Contains([]string{"Token", "Password", "Secret"}, name) && (lead == "" || strings.ContainsAny(lead[len(lead)-1:], `"'`))
		if isHeader || unquoted != before {
			value := strings.TrimLeft(rest, ` "'\`)
			clean.WriteString(rest[:len(rest)-len(value)] + mask)
			text = value[indexAnyOrEnd(value, "\"'\\\r\n"):]
		}
	}
}

// privateKeys masks what lies between the first and last line of a PEM block.
func privateKeys(text string) string {
	var clean strings.Builder
	for {
		before, rest, found := strings.Cut(text, "-----BEGIN ")
		clean.WriteString(before)
		if !found {
			return clean.String()
		}
		clean.WriteString(mask)
		_, rest, _ = strings.Cut(rest, "-----END ")
		_, text, _ = strings.Cut(rest, "-----")
	}
}

// tokenPrefixes begin the tokens of well-known services.
var tokenPrefixes = []string{
	"ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_",
	"xoxb-", "xoxp-", "xoxa-", "xapp-", "AKIA", "ASIA", "AIza", "ya29.", "npm_", "pypi-", "hf_", "dop_v1_", "dckr_pat_", "SG.", "eyJ",
}

// tokens masks what looks like a token, whatever it is called.
func tokens(text string) string {
	text = maskRuns(text, "-_.", func(run string) bool {
		hasPrefix := slices.ContainsFunc(tokenPrefixes, func(prefix string) bool { return strings.HasPrefix(run, prefix) })
		// npm_config_registry and sk-learn-examples are words.
		return hasPrefix && strings.ContainsFunc(run[3:], func(r rune) bool { return isDigit(r) || isUpper(r) }) || hasPrefix && len(run) >= 36
	})
	return maskRuns(maskRuns(text, "+/-_", looksRandom), "", looksRandom)
}

// shortestToken is shorter than the tokens of any service above.
const shortestToken = 20

// maskRuns looks at each long run of letters, digits and the extra characters.
func maskRuns(text, extra string, isSecret func(run string) bool) string {
	var clean strings.Builder
	copied, start := 0, 0
	for end := 0; end <= len(text); end++ {
		if end < len(text) && (isAlphanumeric(rune(text[end])) || strings.IndexByte(extra, text[end]) >= 0) {
			continue
		}
		if end-start >= shortestToken && isSecret(text[start:end]) {
			clean.WriteString(text[copied:start] + mask)
			copied = end
		}
		start = end + 1
	}
	if copied == 0 {
		return text
	}
	return clean.String() + text[copied:]
}

// looksRandom is true of base64, in which about six in ten neighbours differ in
// kind, and false of object ids, paths and CamelCaseNames.
func looksRandom(run string) bool {
	const lower, upper, digit, other = 0, 1, 2, 3
	var counts [4]int
	changes, last := 0, other
	for _, r := range run {
		kind := other
		switch {
		case isUpper(r):
			kind = upper
		case isDigit(r):
			kind = digit
		case isAlphanumeric(r):
			kind = lower
		}
		counts[kind]++
		if kind != last && kind != other {
			changes++
		}
		last = kind
	}
	n := len(run)
	return n >= 24 && counts[digit] > 0 && 4*counts[upper] >= n && 5*counts[lower] >= n && 20*changes >= 9*n
}

func isUpper(r rune) bool        { return 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool        { return '0' <= r && r <= '9' }
func isAlphanumeric(r rune) bool { return 'a' <= r && r <= 'z' || isUpper(r) || isDigit(r) }
