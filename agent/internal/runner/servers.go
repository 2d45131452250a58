//go:build unix

package runner

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/job"
)

// A server outlives the command that started it, on purpose, and goes on to serve others.
type server struct {
	// pattern is a program, or an interpreter's script or class, with any words that must follow it.
	// The first word may have a *, and a last word of $ says that nothing else follows.
	pattern string
	kind    job.Server
	// name labels a server whose own words say little: a class path, or its first client's command.
	name string
	// clients are the programs that hand their work to it.
	clients []string
	// likeClient is true if its clients have the same words. Only the server has left its parent's session.
	likeClient bool
	// ofHarness is true if the harness itself starts it, at any time.
	ofHarness bool
}

func buildDaemon(name, pattern string, clients ...string) server {
	return server{pattern: pattern, kind: job.BuildDaemon, name: name, clients: clients}
}

func multiplexer(client, pattern string) server {
	return server{pattern: pattern, kind: job.Multiplexer, name: client + " server", likeClient: true}
}

func otherServer(pattern string) server { return server{pattern: pattern, kind: job.OtherServer} }

func harnessDaemon(name, pattern string) server {
	return server{pattern: pattern, kind: job.OtherServer, name: name, ofHarness: true}
}

var servers = []server{
	buildDaemon("Gradle daemon", "org.gradle.launcher.daemon.bootstrap.GradleDaemon", "java"),
	buildDaemon("Kotlin daemon", "org.jetbrains.kotlin.daemon.KotlinCompileDaemon", "java"),
	buildDaemon("Maven daemon", "org.mvndaemon.mvnd.common.MavenDaemon", "mvnd", "java"),
	buildDaemon("Bazel server", "A-server.jar", "bazel", "bazel-real", "bazelisk"),
	buildDaemon("Pants daemon", "pantsd", "pants", "native_client"),
	buildDaemon("Nx daemon", "nx/src/daemon/server/start.js", "nx", "nx.js"),
	buildDaemon("Nx daemon", "nx/dist/src/daemon/server/start.js", "nx", "nx.js"),
	buildDaemon("Turborepo daemon", "turbo daemon", "turbo"),
	buildDaemon("sccache server", "sccache $", "sccache"),
	buildDaemon("C# compiler server", "VBCSCompiler*", "dotnet"),
	buildDaemon("Razor server", "rzc.dll server", "dotnet"),
	buildDaemon("MSBuild node", "MSBuild.dll /nodeReuse:true", "dotnet"),
	buildDaemon("eslint_d", "eslint_d -", "eslint_d", "eslint_d.js"),
	buildDaemon("prettierd", "prettierd $", "prettierd"),

	multiplexer("tmux", "tmux"),
	multiplexer("tmux", "tmux:"),
	multiplexer("screen", "SCREEN"),
	multiplexer("zellij", "zellij --server"),
	multiplexer("dtach", "dtach"),
	multiplexer("abduco", "abduco"),
	multiplexer("mosh", "mosh-server"),

	harnessDaemon("claude daemon", "claude daemon run"),
	harnessDaemon("claude daemon", "claude.exe daemon run"),
	harnessDaemon("claude daemon", "claude/versions/* daemon run"),
	harnessDaemon("claude daemon", "claude-code/cli.js daemon run"),
	{pattern: "dmypy", kind: job.OtherServer, likeClient: true}, // only `dmypy run` would start it again
	otherServer("watchman --foreground"),
	otherServer("gpg-agent"),
	otherServer("dirmngr"),
	otherServer("keyboxd"),
	otherServer("ssh-agent"),
	otherServer("ssh: [mux]"),
	otherServer("git fsmonitor--daemon"),
	otherServer("git credential-cache--daemon"),
	otherServer("git-credential-cache--daemon"),

	// Podman has no daemon. These keep its containers running, which may be the user's.
	otherServer("conmon"),
	otherServer("catatonit -P"),
	otherServer("rootlessport"),
	otherServer("slirp4netns"),
	otherServer("pasta"),
	otherServer("pasta.avx2"),
	otherServer("aardvark-dns"),
	otherServer("fuse-overlayfs"),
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
	words := wordsOf(argv)
	if i := slices.IndexFunc(servers, func(s server) bool { return matches(words, s.pattern) }); i >= 0 {
		return servers[i], true
	}
	return server{kind: job.OtherServer}, slices.ContainsFunc(configured, func(pattern string) bool { return matches(words, pattern) })
}

func (s server) hasClientAmong(programs []string) bool {
	return slices.ContainsFunc(programs, func(program string) bool { return slices.Contains(s.clients, program) })
}

// isAutomated is true for a browser or an editor that a program drives.
func isAutomated(argv []string) bool {
	return slices.ContainsFunc(wordsOf(argv), func(word string) bool {
		return slices.ContainsFunc([]string{"--headless", "-headless", "--remote-debugging-", "--enable-automation", "--batch"},
			func(flag string) bool { return strings.HasPrefix(word, flag) }) || strings.HasSuffix(word, "headless_shell") || strings.HasSuffix(word, "headless-shell")
	})
}

func isPersonal(argv []string) bool {
	// A browser's own children have --type, and go wherever their parent does.
	isPart := func(word string) bool { return strings.Contains(word, "--type=") || word == "-contentproc" }
	words := wordsOf(argv)
	return slices.ContainsFunc(personalPrograms, func(program string) bool { return matches(words, program) }) && !isAutomated(argv) && !slices.ContainsFunc(argv, isPart)
}

// wordsOf undoes the rewriting of an argv as one string, as servers and npm do it.
func wordsOf(argv []string) []string { return strings.Fields(strings.Join(argv, " ")) }

func matches(words []string, pattern string) bool {
	wanted := strings.Fields(pattern)
	if len(words) == 0 || len(wanted) == 0 {
		return false
	}
	if last := len(wanted) - 1; last > 0 && wanted[last] == "$" {
		if wanted = wanted[:last]; len(words) != len(wanted) {
			return false
		}
	}
	program := filepath.Base(words[0])
	names := words[:1]
	if strings.HasPrefix(program, "java") || strings.HasPrefix(program, "bazel") || program == "dotnet" {
		names = words // the class or jar stands among options and their values
	} else if script := slices.IndexFunc(words[1:], isOperand); script >= 0 && runsScripts(program) {
		names = []string{words[0], words[1+script]}
	}
	missing := func(word string) bool { return !slices.Contains(words, word) }
	return !slices.ContainsFunc(wanted[1:], missing) && slices.ContainsFunc(names, func(name string) bool { return endsIn(name, wanted[0]) })
}

// endsIn reports whether the last parts of a path match a pattern.
func endsIn(name, pattern string) bool {
	start := len(name)
	for range strings.Count(pattern, "/") + 1 {
		start = strings.LastIndexByte(name[:max(start, 0)], '/')
	}
	matched, _ := path.Match(pattern, name[start+1:]) // a malformed pattern is taken as it stands
	return matched || name[start+1:] == pattern
}

func isOperand(word string) bool { return !strings.HasPrefix(word, "-") }

func runsScripts(program string) bool {
	return slices.Contains([]string{"node", "bun", "deno", "python", "ruby", "perl"}, strings.TrimRight(program, "0123456789."))
}
