//go:build !windows

package setup

// errNoShell is set on systems whose harnesses cannot run the hook line.
var errNoShell error
