package doctor

import "github.com/tollrun/tollrun/internal/harness"

// trust checks the step without which a harness skips wired hooks in silence.
func (d *doctor) trust(h harness.Harness, wirings []harness.Wiring) (check Check, needed bool) {
	name := h.Name + " trust"
	// The widest hooks hold here whatever becomes of the others.
	step := h.TrustStep(wirings[0].Scope)
	if step == "" {
		return Check{}, false
	}
	switch trusted, err := h.Trusts(d.site); {
	case err != nil:
		return warn(name, "could not tell whether "+h.Title+" trusts the hooks: "+err.Error(), step), true
	case !trusted:
		return fail(name, h.Title+" does not trust the hooks yet", step), true
	}
	return ok(name, h.Title+" trusts the hooks"), true
}
