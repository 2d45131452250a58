//go:build unix

package runner

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/job"
)

// A server outlives the command that started it, on purpose, and goes on to serve others.
type server struct {
	// pattern is a program, or an interpreter's script or class, with any words that must follow it.
	pattern string
	kind    job.Server
	// clients are the programs that hand their work to it.
	clients []string
}

var servers = []server{
	{"org.gradle.launcher.daemon.bootstrap.GradleDaemon", job.BuildDaemon, []string{"gradle", "gradlew", "java"}},
	{"org.jetbrains.kotlin.daemon.KotlinCompileDaemon", job.BuildDaemon, []string{"gradle", "gradlew", "java"}},
	{"org.mvndaemon.mvnd.common.MavenDaemon", job.BuildDaemon, []string{"mvnd"}},
	{"A-server.jar", job.BuildDaemon, []string{"bazel", "bazel-real", "bazelisk"}},
	{"nx/src/daemon/server/start.js", job.BuildDaemon, []string{"nx", "nx.js"}},
	{"nx/dist/src/daemon/server/start.js", job.BuildDaemon, []string{"nx", "nx.js"}},
	{"turbo daemon", job.BuildDaemon, []string{"turbo"}},
	{"sccache", job.BuildDaemon, []string{"sccache"}},
	{"dmypy", job.OtherServer, nil},
	{"watchman --foreground", job.OtherServer, nil},
	{"gpg-agent", job.OtherServer, nil},
	{"dirmngr", job.OtherServer, nil},
	{"keyboxd", job.OtherServer, nil},
	{"ssh-agent", job.OtherServer, nil},
	{"ssh: [mux]", job.OtherServer, nil},
	{"git fsmonitor--daemon", job.OtherServer, nil},
	{"git credential-cache--daemon", job.OtherServer, nil},
	{"git-credential-cache--daemon", job.OtherServer, nil},
	{"claude daemon run", job.OtherServer, nil},
	{"tmux", job.Multiplexer, nil},
	{"tmux:", job.Multiplexer, nil},
	{"SCREEN", job.Multiplexer, nil},
	{"zellij --server", job.Multiplexer, nil},
	{"dtach", job.Multiplexer, nil},
	{"abduco", job.Multiplexer, nil},
	{"mosh-server", job.Multiplexer, nil},
}

// engineClients hand their work to a container engine.
var engineClients = []string{"docker", "docker-compose", "docker-buildx", "podman", "podman-remote", "buildctl", "nerdctl"}

// personalPrograms are the user's own, even where a coding agent opened them.
var personalPrograms = []string{
	"code", "code-insiders", "codium", "cursor", "windsurf", "zed", "zed-editor", "sublime_text", "idea", "idea.sh",
	"vi", "vim", "gvim", "nvim", "emacs", "emacsclient", "nano", "hx", "kate", "gedit", "gnome-text-editor",
	"firefox", "firefox-bin", "firefox-esr", "chrome", "google-chrome", "chromium", "chromium-browser", "brave", "msedge", "vivaldi-bin", "opera",
}

// serverOf finds the server that a process is, among the known ones and the user's patterns.
func serverOf(argv, configured []string) (found server, ok bool) {
	if i := slices.IndexFunc(servers, func(s server) bool { return matches(argv, s.pattern) }); i >= 0 {
		return servers[i], true
	}
	return server{kind: job.OtherServer}, slices.ContainsFunc(configured, func(pattern string) bool { return matches(argv, pattern) })
}

func (s server) hasClientAmong(programs []string) bool {
	return slices.ContainsFunc(programs, func(program string) bool { return slices.Contains(s.clients, program) })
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
	return slices.ContainsFunc(personalPrograms, func(program string) bool { return matches(argv, program) }) && !isAutomated(argv) && !slices.ContainsFunc(argv, isPart)
}

func matches(argv []string, pattern string) bool {
	words := strings.Fields(strings.Join(argv, " ")) // some servers rewrite their argv as one string
	wanted := strings.Fields(pattern)
	if len(words) == 0 || len(wanted) == 0 {
		return false
	}
	program := filepath.Base(words[0])
	// sccache's clients have the same name, but only its server has no argument.
	if program == "sccache" && len(words) > 1 {
		return false
	}
	names := words[:1]
	if strings.HasPrefix(program, "java") || strings.HasPrefix(program, "bazel") {
		names = words // the class or jar stands among options and their values
	} else if script := slices.IndexFunc(words[1:], isOperand); script >= 0 && runsScripts(program) {
		names = []string{words[0], words[1+script]}
	}
	named := func(word string) bool { return word == wanted[0] || strings.HasSuffix(word, "/"+wanted[0]) }
	missing := func(word string) bool { return !slices.Contains(words, word) }
	return slices.ContainsFunc(names, named) && !slices.ContainsFunc(wanted[1:], missing)
}

func isOperand(word string) bool { return !strings.HasPrefix(word, "-") }

func runsScripts(program string) bool {
	return slices.Contains([]string{"node", "bun", "deno", "python", "ruby", "perl"}, strings.TrimRight(program, "0123456789."))
}
