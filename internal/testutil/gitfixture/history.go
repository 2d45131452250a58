package gitfixture

import (
	"bytes"
	"fmt"
	"strings"
)

// The history is a line of commits on main. The first adds twelve files under
// src/ and docs/, and each later one changes a single file, so a scan of a
// blobless clone costs about one fetch a commit. Every twelfth commit changes
// NeedleFile, and every tenth has the subject "fix N". Tags v1, v2 and v3 mark
// the quarters. Commits are one day apart, from 2020-09-14.
const (
	// Needle enters NeedleFile in the twelfth commit and stays.
	Needle     = "NEEDLE"
	NeedleFile = "src/f00.txt"
	// MinCommits is the shortest history that has all of the above.
	MinCommits = 12
)

const (
	fileCount = 12
	lineCount = 20
)

// history writes the stream that git fast-import turns into the upstream.
func history(commits int) []byte {
	var stream bytes.Buffer
	var files [fileCount][lineCount]string
	data := func(text string) { fmt.Fprintf(&stream, "data %d\n%s\n", len(text), text) }
	put := func(file int) {
		dir := "src"
		if file%3 == 2 {
			dir = "docs"
		}
		fmt.Fprintf(&stream, "M 100644 inline %s/f%02d.txt\n", dir, file)
		data(strings.Join(files[file][:], "\n") + "\n")
	}
	for n := 1; n <= commits; n++ {
		fmt.Fprintf(&stream, "commit refs/heads/main\nmark :%d\n", n)
		fmt.Fprintf(&stream, "committer Dev <dev@example.invalid> %d +0000\n", 1_600_000_000+n*86_400)
		subject := "change"
		if n%10 == 0 {
			subject = "fix"
		}
		data(fmt.Sprintf("%s %d\n", subject, n))
		if n == 1 {
			for file := range files {
				for line := range files[file] {
					files[file][line] = fmt.Sprintf("file %d line %d", file, line)
				}
				put(file)
			}
			continue
		}
		file := n % fileCount
		files[file][1+n/fileCount%(lineCount-1)] = fmt.Sprintf("edit %d", n)
		if file == 0 {
			files[file][0] = Needle
		}
		put(file)
	}
	for quarter := 1; quarter <= 3; quarter++ {
		fmt.Fprintf(&stream, "reset refs/tags/v%d\nfrom :%d\n\n", quarter, commits*quarter/4)
	}
	return stream.Bytes()
}
