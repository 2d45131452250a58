// Package sessions tests what happens to the children of a harness, with a stand-in for the harness.
package sessions
