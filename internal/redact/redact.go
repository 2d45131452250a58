// Package redact removes credentials from commands before they are stored or
// logged. Where it cannot tell how far a secret reaches, it removes too much.
package redact

import (
	"slices"
	"strings"
)

const mask = "***"

// Argv masks the secrets in a command's words.
func Argv(argv []string) []string {
	clean := slices.Clone(argv)
	var c context
	for i, word := range argv {
		// After -c a word can be shell text, in which a secret ends before the word does.
		isScript := strings.HasPrefix(c.previous, "-") && strings.HasSuffix(c.previous, "c") && settingKey(word) == "" && !c.expectsSecret()
		if start := c.secretStart(word); start >= 0 && !isScript {
			word = word[:start] + mask
		}
		clean[i] = Text(word)
		c.advance(argv[i])
	}
	return clean
}

// Text masks the secrets in shell text or a message: here-documents, the user, password
// and query of URLs, git's -c values, the values of options, variables and headers
// that are named like a secret, and words that look like a token.
func Text(text string) string {
	return tokens(urls(namedValues(fields(privateKeys(hereDocuments(text))))))
}

func namedValues(text string) string {
	var clean strings.Builder
	var c context
	for text != "" {
		gap := text[:len(text)-len(strings.TrimLeft(text, wordBreaks))]
		clean.WriteString(gap)
		text = text[len(gap):]
		if strings.ContainsAny(strings.ReplaceAll(gap, "\\\n", ""), "\n;&|") {
			c = context{} // another command begins
		}
		word := text[:indexAnyOrEnd(text, wordBreaks)]
		start := c.secretStart(word)
		if c.previous == "<<<" || strings.HasPrefix(word, "<<<") && word != "<<<" {
			start = len(word) - len(strings.TrimPrefix(word, "<<<"))
		}
		c.advance(word)
		if start < 0 {
			clean.WriteString(word)
			text = text[len(word):]
			continue
		}
		clean.WriteString(word[:start] + mask)
		text = text[start:]
		text = text[valueLength(text, openQuote(gap)):]
	}
	return clean.String()
}

// wordBreaks part words, quotes included: text in quotes may be shell text too.
const wordBreaks = " \t\r\n;&|()`'\"\\"

// openQuote returns the quote that ends gap, which opens the next word.
func openQuote(gap string) byte {
	if gap != "" && strings.IndexByte(`'"`, gap[len(gap)-1]) >= 0 {
		return gap[len(gap)-1]
	}
	return 0
}

// valueLength measures the rest of a shell word, of which the given quote is
// already open. Escaped quotes count as quotes: the text may be quoted twice.
func valueLength(text string, quote byte) int {
	opened, parentheses := quote, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && text[i+1] != '\'' && text[i+1] != '"':
			i++
		case c == quote:
			quote = 0
			if c == opened && (i+1 == len(text) || strings.IndexByte(" \t\r\n;&|)", text[i+1]) >= 0) {
				return i
			}
		case quote != 0:
		case c == '\'' || c == '"' || c == '`':
			quote = c
		case c == '(':
			parentheses++
		case c == ')' && parentheses > 0:
			parentheses--
		case parentheses == 0 && strings.IndexByte(" \t\r\n;&|)", c) >= 0:
			return i
		}
	}
	return len(text)
}

func urls(text string) string {
	var clean strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		clean.WriteString(before)
		if !found {
			return clean.String()
		}
		clean.WriteString("://")
		// Stop at the next URL, so that each byte is looked at once.
		url, _, _ := strings.Cut(rest, "://")
		url = url[:indexAnyOrEnd(url, " \t\r\n")]
		text = rest[len(url):]

		// A password may hold a slash, a path may hold an @: only a colon tells.
		at, slash := strings.LastIndexByte(url, '@'), indexAnyOrEnd(url, "/")
		if at > slash && !strings.Contains(url[:slash], ":") {
			at = strings.LastIndexByte(url[:slash], '@')
		}
		if at >= 0 {
			clean.WriteString(mask)
			url = url[at:]
		}
		if address, query, ok := strings.Cut(url, "?"); ok {
			url = address + "?" + mask + query[len(strings.TrimRight(query, `'");`)):]
		}
		clean.WriteString(url)
	}
}

func indexAnyOrEnd(text, chars string) int {
	if i := strings.IndexAny(text, chars); i >= 0 {
		return i
	}
	return len(text)
}
