//go:build !linux && !darwin

package doctor

func peerOf(int) (pid int, stopped bool) { return 0, false }
