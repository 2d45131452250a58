// Package git tests the git rules against real git, and owned and adopted git
// trees through the real hook and daemon.
package git
