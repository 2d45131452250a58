//go:build !windows

package classifier

func nativePath(path string) string { return path }
