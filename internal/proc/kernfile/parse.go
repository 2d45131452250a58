// Package kernfile reads the small text files of /proc and /sys. They are read
// on every tick, where a general parser would cost more than the kernel does.
package kernfile

import (
	"strconv"
	"strings"
)

// Number reads a decimal that the kernel wrote. Anything else, such as "max", is 0.
func Number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

// Field returns the rest of the line that starts with the given word.
func Field(text, key string) string {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key); ok && rest != "" && (rest[0] == ' ' || rest[0] == '\t') {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// Size returns, in bytes, the value of a line such as "Shmem:  12 kB".
func Size(text, key string) int64 {
	return Number(strings.TrimSuffix(Field(text, key), "kB")) << 10
}
