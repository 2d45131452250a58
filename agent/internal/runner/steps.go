//go:build unix

package runner

import (
	"path/filepath"
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/proc"
)

// followSteps finds the step of the call that runs now, and the members that are part of a check.
//
// In `mvn test && npm start`, all beneath the shell counts as the check until a process is
// recognised as `npm start`: mvn becomes a java that no rule knows, and its tests may listen.
// Once the last check was seen to end, whatever follows is none, recognised or not.
func (t *tree) followSteps(c *census) {
	steps, main := t.record.Run.Steps, t.record.Run.Main
	isCheck := make([]bool, len(steps))
	lastCheck := -1
	for i, step := range steps {
		if isCheck[i] = t.isHeavyText(step); isCheck[i] {
			lastCheck = i
		}
	}
	seen := t.lastCheck.Load()
	over := seen != nil && !seen.Alive() && lastCheck < len(steps)-1
	current := len(steps)
	heavy, inStep := map[int]bool{}, map[int]bool{}
	for _, row := range c.rows {
		argv := c.argv[row.PID]
		heavy[row.PID] = heavy[row.Parent] || t.isHeavyText(argv)
		c.Checks = c.Checks || heavy[row.PID]
		c.inCheck[row.PID] = heavy[row.PID] || c.inCheck[row.Parent] || row.Process == main && lastCheck >= 0 && !over && !t.record.Run.Leftover
		inStep[row.PID] = inStep[row.Parent]
		if step := stepOf(argv, steps); step >= 0 && !inStep[row.PID] {
			inStep[row.PID] = true
			c.inCheck[row.PID] = heavy[row.PID] || isCheck[step]
			if step == lastCheck {
				t.lastCheck.Store(&row.Process)
			}
			// The first of a pipeline says more than its tail, and a check more than a server beside it.
			if c.inCheck[row.PID] || step < current && !c.Checks {
				current = step
			}
		}
	}
	c.AfterCheck = over
	if current < len(steps) && len(steps) > 1 {
		c.Step = t.labelOf(steps[current])
		c.AfterCheck = !isCheck[current] && slices.Contains(isCheck[:current], true)
	}
}

// nameService labels a service that no step names, as after `pg_ctl start`, by the program that it runs beneath.
func (t *tree) nameService(c *census) {
	named := func(row proc.Status) bool {
		return !session.IsShell(c.argv[row.PID]) && stepOf(c.argv[row.PID], t.record.Run.Steps) >= 0
	}
	if !c.Serves || c.Step != "" || c.Checks || slices.ContainsFunc(c.rows, named) {
		return
	}
	above := c.withAncestors(c.inService)
	if i := slices.IndexFunc(c.rows, func(row proc.Status) bool { return above[row.PID] && !session.IsShell(c.argv[row.PID]) }); i >= 0 {
		if words := wordsOf(c.argv[c.rows[i].PID]); len(words) > 0 {
			words[0] = filepath.Base(words[0])
			c.Step = t.labelOf(words)
		}
	}
}

func (t *tree) labelOf(argv []string) string {
	var facts job.Facts
	t.runner.describe(&facts, t.record.User, t.record.Dir, argv)
	return facts.Label
}

// stepOf finds the step that a process runs, or -1. Between `npm run build` and `npm run dev`, the most words in common decide.
func stepOf(argv []string, steps [][]string) int {
	names, words := programNames(argv), wordsOf(argv)
	best, most := -1, -1
	for i, step := range steps {
		if common := wordsInCommon(names, words, step); common > most {
			best, most = i, common
		}
	}
	return best
}

// wordsInCommon is -1 unless a process has a step's program and its first operand.
// After a launcher such as nohup, env or npx, the program may be any later word.
func wordsInCommon(names, words, step []string) int {
	for i, program := range step {
		rest := step[i+1:]
		operand := slices.IndexFunc(rest, isOperand)
		if slices.Contains(names, filepath.Base(program)) && (operand < 0 || slices.Contains(words, rest[operand])) && (i == 0 || classifier.IsLauncher(step)) {
			return len(slices.DeleteFunc(slices.Clone(rest), func(word string) bool { return !slices.Contains(words, word) }))
		}
	}
	return -1
}

// programNames are a process's program and, after an interpreter or a shell, its script.
func programNames(argv []string) (names []string) {
	words := wordsOf(argv[:min(len(argv), 2)])
	for _, word := range words[:min(len(words), 2)] {
		names = append(names, filepath.Base(word))
	}
	if len(names) > 1 && !runsScripts(names[0]) && !session.IsShell(names) {
		return names[:1]
	}
	return names
}
