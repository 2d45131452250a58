// Package standin is a stand-in for Claude Code, for tests, benchmarks and the demo.
//
// The daemon takes the hook's parent for the harness and puts its children under
// limits, so the harness has to be a process of its own. It is a second copy of
// whatever program imports this package: see process.go. That process only starts
// children when asked. What to start, and what the hooks' replies mean, is decided
// by the Harness in the program that drives it.
package standin
