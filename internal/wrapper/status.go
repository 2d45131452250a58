//go:build unix

package wrapper

import "syscall"

// A change is what wait4 reports of a child.
type change int

const (
	childExited change = iota
	childKilled
	childStopped
	childContinued
)

// changeOf decodes a wait status itself. On the BSDs, package syscall takes a
// continued child for a killed or a stopped one, and SIGSTOP for a continuation.
func changeOf(status uint32, sigcont syscall.Signal) change {
	const stop = 0x7f
	switch low, high := status&0x7f, status>>8&0xff; {
	case status == 0xffff, // Linux and NetBSD
		status == uint32(sigcont),              // FreeBSD
		low == stop && high == uint32(sigcont): // macOS
		return childContinued
	case low == stop:
		return childStopped
	case low == 0:
		return childExited
	}
	return childKilled
}
