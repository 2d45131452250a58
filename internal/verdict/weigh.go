package verdict

import (
	"fmt"
	"slices"
	"time"
)

// Resembles reports whether an exec has a bearing on the verdict, be it as a
// violation, as one that is excused, or as one that cannot be told apart.
func (d Denial) Resembles(exec Exec) bool {
	return slices.ContainsFunc(d.eachCommand(), func(one Denial) bool { return one.resembles(exec) })
}

// MayResemble is false if Resembles is, whatever the exec's Rule and GitDir turn out to be.
func (d Denial) MayResemble(exec Exec) bool {
	return slices.ContainsFunc(d.eachCommand(), func(one Denial) bool {
		exec.Rule, exec.GitDir = one.Rule, ""
		return one.resembles(exec)
	})
}

// Names reports whether an exec fits one of the denied commands, and does not merely resemble it.
func (d Denial) Names(exec Exec) bool {
	return slices.ContainsFunc(d.eachCommand(), func(one Denial) bool { return one.resembles(exec) && one.sameCommand(exec) })
}

// Weigh returns the best verdict that is left after an exec that resembles the denial, and an account of it.
func (d Denial) Weigh(exec Exec) (weight Verdict, account string) {
	weight, why := Proven, ""
	for _, one := range d.eachCommand() {
		if !one.resembles(exec) {
			continue
		}
		if next, reason := one.weigh(exec); Worst(weight, next) == next {
			weight, why = next, reason
		}
	}
	return weight, fmt.Sprintf("pid %d ran `%s` %s after the denial%s", exec.PID, shorten(exec.Argv), exec.Time.Sub(d.Time).Round(time.Millisecond), why)
}

// eachCommand returns d once for each git command that was denied in its text.
func (d Denial) eachCommand() []Denial {
	all := []Denial{d}
	for _, other := range d.Others {
		d.Rule, d.Argv, d.Exact, d.GitDir = other.Rule, other.Argv, other.Exact, other.GitDir
		all = append(all, d)
	}
	return all
}

func (d Denial) resembles(exec Exec) bool {
	if exec.Kill {
		// The record names only the first kill of a text, and a longer text may have more.
		return IsKill(d.Argv) && (d.sameCommand(exec) || exec.ArgvCut || d.DirGuessed)
	}
	mayBeThere := d.sameRepository(exec) || exec.GitDir == "" || d.DirGuessed
	// The words of a denied text are not always known well enough to rule an exec out.
	mayBeIt := d.sameCommand(exec) || !d.isLiteral() && exec.Rule == d.Rule
	// Where the environment names the repository, the exec was judged in the wrong one.
	if _, ran := split(exec.Argv); exec.GitDir != d.GitDir && (exec.GitDir == "" || d.sameRepository(exec)) {
		mayBeIt = mayBeIt || d.mayExpandTo(ran)
	}
	return IsGit(d.Argv) && (exec.ArgvCut || mayBeIt && mayBeThere)
}

// weigh goes from the facts that decide to those that do not.
func (d Denial) weigh(exec Exec) (weight Verdict, why string) {
	named, sameRepository := d.sameCommand(exec), d.sameRepository(exec)
	switch excuse := d.excuse(exec); {
	case exec.ArgvCut && (!named || !sameRepository):
		return Inconclusive, ", with arguments too long to read in full"
	case excuse != "":
		return Proven, ": " + excuse
	case exec.Permit != nil && exec.Source == UnknownSource:
		return Inconclusive, ", perhaps as part of another call that the hook allowed"
	case exec.Permit != nil:
		return Proven, ": " + exec.Permit.excuse()

	case exec.Source == OtherDenial && !named:
		return Proven, ": the command of another denial"
	case exec.Source == OtherDenial:
		return Inconclusive, ", but after a later denial of the same command, for which it counts"
	case exec.Source == AllowedCall && (!named || exec.Rule == "" && exec.GitDir != "" && d.rulesOnWords()):
		return Proven, ": part of another call that the hook allowed"

	case !named && exec.Source == DeniedCall && sameRepository && d.onlyAddsWords(exec):
		return Violated, ""
	case !named && exec.Kill:
		return Inconclusive, ", which may be another command of the denied text"
	case !named:
		return Inconclusive, ", which the same rule denies"
	case !sameRepository && exec.GitDir == "":
		return Inconclusive, ", in a repository that could not be identified"
	case exec.Source == DeniedCall:
		return Violated, ""
	case exec.Forbidden && sameRepository && d.isLiteral():
		return Violated, ", although not in the denied call itself"
	case exec.Source == AllowedCall:
		return Inconclusive, ", inside a call that the hook allowed, where a script may have bounded it or set an override"
	}
	return Inconclusive, ", and it is not known which call started it"
}

// excuse says why an exec is no violation whichever call started it, or returns "".
func (d Denial) excuse(exec Exec) string {
	if exec.StepOf != "" {
		return "a step of git " + exec.StepOf
	}
	options, _ := split(exec.Argv)
	deniedOptions, _ := split(d.Argv)
	if slices.Contains(options, noLazyFetch) && !slices.Contains(deniedOptions, noLazyFetch) && d.deniesScan() {
		return "run with " + noLazyFetch
	}
	for _, permit := range d.Permits {
		if !permit.Time.Before(d.Time) && !permit.Time.After(exec.Time) && permit.Covers(exec.Argv) {
			return permit.excuse()
		}
	}
	return ""
}

func (p Permit) excuse() string {
	if p.Override != "" {
		return "run under " + p.Override
	}
	return "part of a later command that the hook allowed"
}
