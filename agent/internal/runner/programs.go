//go:build unix

package runner

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/repo"
)

// startWindow is how old a program may be and still count as starting. A freeze is safe only then, because timers keep running.
const startWindow = 1500 * time.Millisecond

// programWatch follows the shells, task runners and gits at the top of a tree, for a heavy program to start beneath them.
type programWatch struct {
	judged    map[proc.Process]bool // heavy programs that were reported, and plain ones that are past their start
	launchers map[int]proc.Status   // at the last look
	at        time.Time             // of the last look
	settled   bool                  // nothing in it was young then
}

func (t *tree) lookForHeavyProgram() {
	w, main := &t.sampled.programs, t.record.Run.Main
	// A shell that was a shell at the last look has only now become something else, however old it is.
	wasLauncher := w.launchers
	judged := map[proc.Process]bool{}
	w.launchers, w.settled = map[int]proc.Status{}, true
	defer func() { w.judged, w.at = judged, time.Now() }()

	for _, row := range t.runner.table.Family(main) {
		if _, beneath := w.launchers[row.Parent]; !beneath && row.Process != main || t.runner.isHarness(row.Process) {
			continue
		}
		_, watched := wasLauncher[row.PID]
		young := row.Age() < startWindow
		w.settled = w.settled && !young
		if w.judged[row.Process] && !watched {
			judged[row.Process] = true
			continue
		}
		argv := row.Argv()
		if len(argv) == 0 || filepath.Base(argv[0]) == "tollrun" {
			continue
		}
		launcher := classifier.IsLauncher(argv)
		if launcher {
			w.launchers[row.PID] = row
		}
		starting := young || watched && time.Since(w.at) < startWindow
		if !w.judged[row.Process] && starting && t.isHeavy(row.Process, argv) {
			judged[row.Process] = true
			t.reportProgram(row, argv)
			return
		}
		judged[row.Process] = w.judged[row.Process] || !launcher && !young
	}
}

func (t *tree) isHeavy(p proc.Process, argv []string) bool {
	return t.isHeavyText(argv) && p.HasVariable([]string{"TOLLRUN_ADMISSION_SKIP=1", "HARNERY_ADMISSION_SKIP=1"}) < 0
}

func (t *tree) isHeavyText(argv []string) bool {
	_, heavy := classifier.HeavyProgram(t.policy(), argv)
	return heavy
}

// readPolicy returns the rules of the job's project.
func (t *tree) readPolicy() classifier.Policy {
	project, _ := t.runner.Settings.Config().WithProject(t.view(t.record.Run.Main), t.record.Dir) // the hook tells of a broken file
	policy := project.Policy()
	policy.Resource = t.record.Run.TurnsIn
	if t.runner.Shared { // it cannot read the user's own config
		policy.Toolchains = classifier.Toolchains()
	}
	return policy
}

// view is the file system as a member sees it, with its user's rights.
func (t *tree) view(p proc.Process) *repo.Finder {
	if t.runner.SharesOurView(t.record.User) {
		return repo.New(repo.Options{})
	}
	return repo.New(repo.Options{Root: fmt.Sprintf("/proc/%d/root", p.PID), UID: t.record.UID})
}

func (t *tree) reportProgram(row proc.Status, argv []string) {
	r, dir := t.runner, cmp.Or(row.Dir(), t.record.Dir)
	checkout := t.view(row.Process).Checkout(dir)
	form := classifier.FormOf(argv, dir, cmp.Or(checkout.Worktree, t.record.ProjectRoot))
	past, err := r.Store.Past(job.Work{
		UID: t.record.UID, Repository: checkout.Repository, ProjectRoot: t.record.ProjectRoot, Dir: dir,
		Form: form.Digest(), Family: form.FamilyDigest(), Argv: protocol.DigestArgv(argv),
	})
	r.warn("read a command's past runs", err)
	t.sampled.ties = t.findTies()
	t.post(scheduler.ProgramStarted{ID: t.id, Program: row.Process, Past: past, Ties: t.sampled.ties})
	r.spawn(func() {
		if row.Wait(r.ctx) == nil {
			main := t.record.Run.Main
			t.post(scheduler.ProgramEnded{ID: t.id, Program: row.Process, Signalled: t.frozeMain.Load() && (main.AskedToEnd() || !main.Alive())})
			r.sampler.reschedule()
		}
	})
}
