//go:build !linux

package doctor

// swap says nothing: macOS adds its own as needed.
func swap() []Check { return nil }
