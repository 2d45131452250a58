//go:build unix

package wrapper

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/repo"
)

// maxSent bounds the text that goes to the daemon. The command itself gets its whole argv.
const maxSent = 8 << 10

// defaultResource is the queue of a person's command where the guard names none.
const defaultResource = "build"

func (w *wrapper) submission() protocol.Submission {
	dir, _ := os.Getwd() // a directory that was removed is the command's own problem
	files := redact.In(dir)
	s := protocol.Submission{
		Child: w.child.pid, First: w.First, Dir: dir, Flags: w.Limits, Wait: w.Wait,
		Label: cut(files.Label(w.Label)), Owner: cut(owner(w.Owner)), Call: cut(w.Call), Group: cut(w.Group),
		Command: boundArgv(files.Argv(w.Command)), Masked: true, Digest: protocol.DigestArgv(w.Command),
		PipeIn: pipeInode(0), PipeOut: pipeInode(1),
	}
	if w.Log != "" {
		s.Log, s.PipeOut = w.Log, 0
	}
	settingsDir := dir
	if w.ProjectRoot != "" {
		settingsDir, _ = filepath.Abs(w.ProjectRoot)
	}
	settings, err := config.LoadProject(w.client.Home, settingsDir)
	// The daemon tells of a fault in its own config.
	if err != nil && strings.Contains(err.Error(), config.ProjectFile) {
		say(strings.ReplaceAll(err.Error(), "\n", "; ") + ". " + settings.Meanwhile())
	}
	s.ProjectRoot = settings.ProjectRoot
	if w.ProjectRoot != "" {
		s.ProjectRoot = settingsDir
	}
	if w.First {
		w.Resource = cmp.Or(w.Resource, settings.Admission.Guard.Resource, defaultResource)
	}
	s.Resource, s.Project = w.Resource, projectLimits(settings, w.Resource)
	finder := repo.New(repo.Options{})
	checkout := finder.Checkout(dir)
	s.Checkout = protocol.Checkout{Repository: checkout.Repository, Worktree: checkout.Worktree, Branch: checkout.Branch}
	if w.Resource == "" {
		s.GitDir = gitDir(w.Command, dir)
	} else {
		form := classifier.FormOf(w.Command, dir, cmp.Or(checkout.Worktree, s.ProjectRoot))
		s.Form, s.IndexLocked = form.Digest(), finder.IndexLocked(checkout)
		// Two runs of one check are alike. Two scripts that share an interpreter are not.
		if _, check := classifier.HeavyProgram(classifier.Policy{Resource: w.Resource, Toolchains: classifier.Toolchains()}, w.Command); check {
			s.Family = form.FamilyDigest()
		}
	}
	return s
}

func (w *wrapper) label() string { return display.Command(w.Command) }

func cut(text string) string { return display.Cut(text, maxSent/8) }

func boundArgv(argv []string) []string {
	room := maxSent
	for i, word := range argv {
		room -= len(word) + 1
		if room < 0 {
			return append(argv[:i:i], cut(word), "…")
		}
	}
	return argv
}

// owner prefers Codex where both harnesses show: it is the one that is usually started by the other.
func owner(flag string) string {
	// A rewrite passes the flag in the harnesses that have no sandbox.
	if h, session, found := harness.Conversation(os.Getenv); found && (h.Sandboxed || flag == "") {
		return protocol.ConversationOwner(h.Name, session)
	}
	return flag
}

func projectLimits(settings config.Config, resource string) protocol.Limits {
	if resource != "" {
		set := settings.Admission.Resources[resource]
		return protocol.Limits{Memory: set.Memory.String(), Deadline: time.Duration(set.Deadline), Cores: int(set.Cores)}
	}
	limits := protocol.Limits{Memory: settings.Git.Memory.String(), Deadline: time.Duration(settings.Git.Deadline)}
	if settings.Git.MaxGrowth != config.Default().Git.MaxGrowth {
		limits.MaxGrowth = settings.Git.MaxGrowth.String()
	}
	return limits
}

func pipeInode(fd int) uint64 {
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return 0
	}
	return stat.Ino
}

// gitDir finds the repository of the git in argv, which may stand behind wrappers, or else the one around dir.
func gitDir(argv []string, dir string) string {
	finder := repo.New(repo.Options{Getenv: os.Getenv})
	for i, word := range argv {
		if filepath.Base(word) == "git" {
			if found := classifier.ClassifyGit(classifier.Policy{Protect: true}, finder, argv[i:], dir).GitDir; found != "" {
				return found
			}
			break
		}
	}
	around, _ := finder.Find(classifier.Location{Dir: dir, GitDir: os.Getenv("GIT_DIR")})
	return around.GitDir
}
