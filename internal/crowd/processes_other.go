//go:build !unix

package crowd

import "github.com/tollrun/tollrun/classifier"

// Targets finds none: there is no daemon here to know the sessions.
func (*Crowd) Targets(classifier.Search) []classifier.Target { return nil }

// FreePort is not needed without targets.
func (*Crowd) FreePort(int) int { return 0 }

// LockHolder finds none, as Targets does.
func (*Crowd) LockHolder(string) string { return "" }
