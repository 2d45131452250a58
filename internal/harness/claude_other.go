//go:build !darwin

package harness

// claudeSystemDir holds the settings that an administrator manages.
const claudeSystemDir = "/etc/claude-code"
