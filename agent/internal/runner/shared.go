//go:build unix

package runner

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
)

// sharedServers outlive the command that started them, on purpose, and go on to
// serve other jobs. Each is a program, or an interpreter's script or class, with
// any words that must follow it.
var sharedServers = []string{
	"org.gradle.launcher.daemon.bootstrap.GradleDaemon",
	"org.jetbrains.kotlin.daemon.KotlinCompileDaemon",
	"org.mvndaemon.mvnd.common.MavenDaemon",
	"A-server.jar", // Bazel
	"nx/src/daemon/server/start.js",
	"nx/dist/src/daemon/server/start.js",
	"turbo daemon",
	"watchman --foreground",
	"dmypy",
	"gpg-agent",
	"dirmngr",
	"keyboxd",
	"ssh-agent",
	"ssh: [mux]",
	"git fsmonitor--daemon",
	"git credential-cache--daemon",
	"git-credential-cache--daemon",
	"tollrund",
}

// personalPrograms are the user's own, even where a coding agent opened them.
var personalPrograms = []string{
	"tmux", "tmux:", "screen", "SCREEN", "zellij", "dtach", "abduco", "mosh-server",
	"code", "code-insiders", "codium", "cursor", "windsurf", "zed", "zed-editor", "sublime_text", "idea", "idea.sh",
	"vi", "vim", "gvim", "nvim", "emacs", "emacsclient", "nano", "hx", "kate", "gedit", "gnome-text-editor",
	"firefox", "firefox-bin", "firefox-esr", "chrome", "google-chrome", "chromium", "chromium-browser", "brave", "msedge", "vivaldi-bin", "opera",
}

// isAutomated is true for a browser or an editor that a program drives.
func isAutomated(argv []string) bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(argv, " ")), func(word string) bool {
		return slices.ContainsFunc([]string{"--headless", "-headless", "--remote-debugging-", "--enable-automation", "--batch"},
			func(flag string) bool { return strings.HasPrefix(word, flag) }) || strings.HasSuffix(word, "headless_shell") || strings.HasSuffix(word, "headless-shell")
	})
}

func isPersonal(argv []string) bool {
	// A browser's own children have --type, and go wherever their parent does.
	isPart := func(word string) bool { return strings.Contains(word, "--type=") || word == "-contentproc" }
	return isSharedServer(argv, personalPrograms) && !isAutomated(argv) && !slices.ContainsFunc(argv, isPart)
}

func isSharedServer(argv, patterns []string) bool {
	words := strings.Fields(strings.Join(argv, " ")) // some servers rewrite their argv as one string
	if len(words) == 0 {
		return false
	}
	program := filepath.Base(words[0])
	// sccache's clients have the same name, but only its server has no argument.
	if program == "sccache" {
		return len(words) == 1
	}
	names := words[:1]
	if strings.HasPrefix(program, "java") || strings.HasPrefix(program, "bazel") {
		names = words // the class or jar stands among options and their values
	} else if script := slices.IndexFunc(words[1:], isOperand); script >= 0 && runsScripts(program) {
		names = []string{words[0], words[1+script]}
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		wanted := strings.Fields(pattern)
		named := func(word string) bool { return word == wanted[0] || strings.HasSuffix(word, "/"+wanted[0]) }
		missing := func(word string) bool { return !slices.Contains(words, word) }
		return slices.ContainsFunc(names, named) && !slices.ContainsFunc(wanted[1:], missing)
	})
}

func isOperand(word string) bool { return !strings.HasPrefix(word, "-") }

func runsScripts(program string) bool {
	return slices.Contains([]string{"node", "bun", "deno", "python", "ruby", "perl"}, strings.TrimRight(program, "0123456789."))
}

func (r *Runner) isSharedServer(argv []string) bool {
	return isSharedServer(argv, slices.Concat(sharedServers, r.Settings.Current().Jobs.SharedServers))
}

// handBackPersonal lets the user's browser or editor leave a call that is still running.
// Each new process is looked at once, when it is past the scripts that start it.
func (d *discovery) handBackPersonal(started []proc.Status) {
	for _, row := range started {
		d.unsettled = append(d.unsettled, row.Process)
	}
	d.unsettled = slices.DeleteFunc(d.unsettled, func(p proc.Process) bool {
		if _, listed := d.table.Get(p.PID); !listed || p.Age() < time.Second {
			return !listed
		}
		if isPersonal(p.Argv()) {
			id, _ := d.Holder(p)
			if t := d.tree(id); t != nil && t.record.Life.Unwrapped {
				status, _ := p.Status()
				t.handBack(p, fmt.Sprintf("the user's %s (pid %d)", status.Name, p.PID))
			}
		}
		return true
	})
}

// handBackShared lets shared servers leave the job, and from a session's job the
// user's own programs too. It returns the members that remain. Unless thorough,
// it is in a hurry: the job is a runaway, and may have thousands of processes.
func (t *tree) handBackShared(thorough bool) []proc.Process {
	const mostInAHurry = 64
	members, r := t.members(), t.runner
	patterns := slices.Concat(sharedServers, r.Settings.Current().Jobs.SharedServers)
	unwrapped, handed := t.record.Life.Unwrapped, false
	for i, member := range members {
		if !thorough && (!unwrapped || i == mostInAHurry) {
			break
		}
		argv := member.Argv()
		shared := thorough && isSharedServer(argv, patterns) || unwrapped && isPersonal(argv)
		if !shared || member == t.record.Run.Main && !t.record.Run.Leftover || !t.contains(member) {
			continue
		}
		status, _ := member.Status()
		what := fmt.Sprintf("the shared server %s (pid %d)", status.Name, member.PID)
		if isPersonal(argv) {
			what = fmt.Sprintf("the user's %s (pid %d)", status.Name, member.PID)
		}
		t.handBack(member, what)
		handed = true
	}
	if handed {
		return t.members()
	}
	return members
}

func (t *tree) handBack(p proc.Process, what string) {
	t.handingBack.Lock()
	defer t.handingBack.Unlock()
	t.runner.markHandedBack(t.record.Session)
	note := what + " was handed back; what it does from now on is charged to no job"
	if err := t.cgroup.HandBack(cgroup.Process(p)); err != nil {
		note = fmt.Sprintf("%s could not be handed back: %v", what, err)
	}
	t.post(scheduler.TreeChanged{ID: t.id, Tree: t.cgroup.Save(), Note: note})
}

func (r *Runner) markHandedBack(session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handedBack[session] = true
}
