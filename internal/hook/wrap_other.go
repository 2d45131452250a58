//go:build !windows

package hook

// canWrap is true where the wrapper and the daemon run.
const canWrap = true
