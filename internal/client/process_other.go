//go:build !linux && !darwin

package client

// Here the daemon is judged by whether it answers.

func visiblePeer(int) int { return 0 }

func frozen(int) bool { return false }
