//go:build unix

package testutil

import (
	"cmp"
	"slices"

	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// Harness starts a stand-in for Claude Code in this Env, which begins a session.
func (e *Env) Harness() *standin.Harness {
	e.T.Helper()
	return e.HarnessWith(standin.Options{})
}

// HarnessWith is Harness with options. Their Vars are added to the Env's.
func (e *Env) HarnessWith(o standin.Options) *standin.Harness {
	e.T.Helper()
	o.Dir, o.Vars = cmp.Or(o.Dir, e.Dir), slices.Concat(e.Vars, o.Vars)
	o.Patience = cmp.Or(o.Patience, Patience)
	o.Fail = func(err error) { e.T.Error(err) }
	h, err := standin.Start(o)
	Must(e.T, err)
	e.T.Cleanup(func() { _ = h.Close() }) // Fail has heard of it
	return h
}

// NestedHarness starts a stand-in from a call of outer.
func (e *Env) NestedHarness(outer *standin.Harness) *standin.Harness {
	e.T.Helper()
	h, err := outer.Nest(standin.Options{})
	Must(e.T, err)
	e.T.Cleanup(func() { _ = h.Close() }) // Fail has heard of it
	return h
}
