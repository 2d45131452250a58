//go:build !unix

package top

import "os"

// Without a signal for it, a new size is noticed at the next refresh.
func notifyResize(chan<- os.Signal) {}
