package harness

// claudeSystemDir holds the settings that an administrator manages.
const claudeSystemDir = "/Library/Application Support/ClaudeCode"
