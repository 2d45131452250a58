package classifier

import (
	"fmt"
	"path/filepath"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// Classify decides what happens to one shell command.
func Classify(policy Policy, repos Repositories, req Request) Decision {
	d := Decision{Action: Pass, Command: req.Command}
	if len(req.Command) > MaxCommandBytes {
		d.Diagnostic = fmt.Sprintf("the command is longer than %d MiB", MaxCommandBytes>>20)
		d.Work.Reason = reasonUnread
		return d
	}
	w := newWalker(policy, repos, req)
	text := &source{text: req.Command, language: syntax.LangBash, request: true}
	file, err := text.parse()
	if err != nil && filepath.Base(w.getenv("SHELL")) == "zsh" {
		// Some harnesses run commands in the user's login shell.
		text.language = syntax.LangZsh
		file, err = text.parse()
	}
	if err == nil {
		w.list(context{source: text}, file.Stmts)
	} else {
		w.note("the command does not parse as shell text: " + err.Error())
		w.list(context{source: text, noPrefix: true}, w.salvage(text, err))
	}
	w.uncalled(0)
	if w.denial != nil {
		d.Action, d.Rule, d.Message, d.Denied = Deny, w.denial.rule, w.denial.message(req), w.denial.denied()
		return d
	}
	d.Work = w.summarize()
	if !d.Work.Heavy && (err != nil || w.gaveUp) {
		d.Work.Reason = reasonUnread
	}
	if len(w.sites) > 0 && !w.gaveUp && !w.holdsSlot() {
		w.rewrite(&d)
	}
	d.Diagnostic, d.Overrides = w.diagnostic, slices.Concat(w.overrides, w.work.skipped)
	return d
}

// holdsSlot reports whether the harness itself runs inside an admitted job.
func (w *walker) holdsSlot() bool {
	held := spellings("ADMISSION_HELD")
	return w.getenv(held[0]) != "" || w.getenv(held[1]) != ""
}

// ClassifyGit judges a git process by its argv and the directory in which it
// started, as Classify would have judged the same words. The argv may start with
// a launcher or a shell: then the strictest verdict on the git behind it counts.
func ClassifyGit(policy Policy, repos Repositories, argv []string, dir string) GitVerdict {
	verdict := GitVerdict{Class: GitUntouched}
	if len(argv) == 0 {
		return verdict
	}
	w := newWalker(policy, repos, Request{Dir: dir})
	order := []GitClass{GitUntouched, GitOwned, GitDenied}
	w.onGit = func(g *gitCall) {
		if next := w.verdict(g); verdict.GitDir == "" || slices.Index(order, next.Class) > slices.Index(order, verdict.Class) {
			verdict = next
		}
	}
	c, words := context{source: &source{}, site: &site{}}, literalWords(argv)
	w.run(c, words)
	if verdict == (GitVerdict{Class: GitUntouched}) && len(c.site.inner) == 0 {
		// Git answers to any name that a link gives it.
		verdict = w.verdict(w.readGit(c, words))
	}
	return verdict
}

func (w *walker) verdict(g *gitCall) GitVerdict {
	repo := w.repository(g.at)
	v := GitVerdict{GitDir: repo.GitDir, Partial: w.policy.Protect && repo.Filter != Full && !repo.Exempt}
	v.Class, v.Rule = w.judgeGit(g)
	v.LazyFetch = g.verb == "fetch" && g.noNegotiation && g.has("--stdin") && g.has("--recurse-submodules=no")
	v.Maintenance = (g.verb == "gc" || g.verb == "maintenance" && g.has("run")) && g.has("--auto --detach --schedule*")
	return v
}
