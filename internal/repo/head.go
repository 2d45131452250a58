package repo

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// branch returns the branch that a worktree is on, or "" on a detached HEAD.
func (f *Finder) branch(gitDir string) string {
	line, _ := f.readLine(filepath.Join(gitDir, "HEAD"))
	target := strings.TrimPrefix(line, "ref: ")
	// Under reftable that file only keeps older gits out.
	if target == "refs/heads/.invalid" {
		target = f.reftableHead(filepath.Join(gitDir, "reftable"))
	}
	if branch, ok := strings.CutPrefix(target, "refs/heads/"); ok {
		return branch
	}
	return ""
}

const (
	// maxTables is far above the few that git's compaction leaves.
	maxTables = 64
	// tableStartBytes holds HEAD, since all refs/… sort after it.
	tableStartBytes = 4096
)

// reftableHead returns the target of HEAD in the newest table that has it.
func (f *Finder) reftableHead(dir string) string {
	list, _ := f.read(filepath.Join(dir, "tables.list"))
	names := strings.Fields(list)
	for _, name := range slices.Backward(names[max(len(names)-maxTables, 0):]) {
		file, _, err := f.Open(filepath.Join(dir, filepath.Base(name)))
		if err != nil {
			return ""
		}
		start, _ := io.ReadAll(io.LimitReader(file, tableStartBytes)) // what is cut short has no HEAD
		file.Close()
		if target, found := headInTable(start); found {
			return target
		}
	}
	return ""
}

// headInTable looks for HEAD in a table's first block. The target is empty if HEAD is detached.
func headInTable(table []byte) (target string, found bool) {
	const blockHeader, restartBytes = 4, 3
	header, idBytes := 24, 20
	if bytes.HasPrefix(table, []byte("REFT\x02")) {
		header = 28
	}
	if len(table) < header+blockHeader || string(table[:4]) != "REFT" || table[header] != 'r' {
		return "", false
	}
	if string(table[header-4:header]) == "s256" {
		idBytes = 32
	}
	// The block ends with its restart offsets, and then their count.
	if end := int(table[header+1])<<16 | int(table[header+2])<<8 | int(table[header+3]); end <= len(table) && end >= header+blockHeader {
		restarts := int(table[end-2])<<8 | int(table[end-1])
		table = table[:max(end-2-restarts*restartBytes, header+blockHeader)]
	}
	r := recordReader(table[header+blockHeader:])
	for name := ""; len(r) > 0 && name < "HEAD"; {
		shared, suffixAndKind := r.varint(), r.varint()
		name = name[:min(shared, len(name))] + r.take(suffixAndKind>>3)
		r.varint() // the update index
		target = ""
		if kind := suffixAndKind & 7; kind == 3 {
			target = r.take(r.varint())
		} else {
			r.take(kind * idBytes) // no id, an id, or an id and its peeled one
		}
		if name == "HEAD" {
			return target, true
		}
	}
	return "", false
}

// A recordReader yields zeroes past its end.
type recordReader []byte

func (r *recordReader) take(n int) string {
	n = min(n, len(*r))
	taken := string((*r)[:n])
	*r = (*r)[n:]
	return taken
}

// varint reads the encoding that git uses for pack offsets. A value too large for a length is cut.
func (r *recordReader) varint() int {
	value := -1
	for len(*r) > 0 {
		b := (*r)[0]
		*r = (*r)[1:]
		value = min(value+1, 1<<20)<<7 | int(b&0x7f)
		if b < 0x80 {
			break
		}
	}
	return max(value, 0)
}
