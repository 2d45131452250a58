//go:build !windows

package hook

// hasDaemon is true where the wrapper and the daemon run.
const hasDaemon = true
