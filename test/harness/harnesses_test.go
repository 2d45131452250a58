//go:build harness && linux

package harness

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var (
	programs  = flag.String("programs", "", "the `directory` in which make installed the pinned programs")
	harnesses = flag.String("harnesses", "core", "core for Claude Code and Codex, or all")
	verbose   = flag.Bool("transcript", false, "log all that the model hears")
)

func TestMain(m *testing.M) {
	// The harnesses get a /tmp of their own, and in Codex's a mailbox would need no grant.
	os.Setenv("TMPDIR", "/var/tmp")
	os.Exit(m.Run())
}

// needAll skips a test that CI does without.
func needAll(t *testing.T) {
	if *harnesses != "all" {
		t.Skip("needs HARNESSES=all")
	}
}

func installed(t testing.TB, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(*programs, "*", "node_modules", pattern))
	if err != nil || len(found) == 0 {
		t.Fatalf("%s is not installed: use make test-harness", pattern)
	}
	return found[0]
}

// program is where an isolated process finds an installed file.
func (p *project) program(pattern string) string {
	p.T.Helper()
	return filepath.Join(p.UserHome, "programs", strings.TrimPrefix(installed(p.T, pattern), filepath.Clean(*programs)))
}

// newNode is a Node.js of version 22 or later.
func (p *project) newNode() string {
	return filepath.Join(p.UserHome, "programs", "node", "bin", "node")
}

// A harness says how to set one program up, start it and speak to it.
type harness struct {
	adapter string
	// configure writes the user's own settings, before tollrun init.
	configure func(p *project)
	launch    func(p *project, url string) (argv, env []string)
	// run calls the shell tool and waits. leave returns while the command goes on.
	run, leave func(command string) move
	// yield, where the harness can, starts a command in the foreground and stops waiting for it.
	yield func(command string) move

	// addServer configures an MCP server.
	addServer func(p *project, script string)

	// forbidden is what it says of a command under a deny rule. It is set where tollrun reads those.
	forbidden string
	noStop    bool // nothing can keep its turn going
}

const (
	dummyKey      = "not-a-key"
	claudeProgram = "@anthropic-ai/claude-code-linux-*/claude"
	codexProgram  = "@openai/codex-linux-*/vendor/*/bin/codex"
)

var claudeCode = harness{
	adapter:   "claude-code",
	forbidden: "has been denied",
	configure: func(p *project) {
		p.writeHome(".claude/settings.json", toJSON(doc{
			"permissions": doc{
				"allow": []string{"Bash(make test:*)", "Bash(make test-allowed)", "Bash(make test-excluded)", "Bash(make test-slow)", "Bash(make test-turn)",
					"Bash(make test-slow 2>&1)", "Bash(./crunch)", "Bash(./dev-server)",
					"Bash(./probe/git:*)", "Bash(./queued-by-hand)",
					"Bash(" + p.Tollrun + " admission status)", "Bash(" + p.Tollrun + " job wait:*)"},
				"deny": []string{"Bash(make test-forbidden:*)"},
			},
			"sandbox": doc{"enabled": p.sandboxed, "failIfUnavailable": true, "autoAllowBashIfSandboxed": false, "excludedCommands": []string{"make test-excluded"}},
		}))
	},
	launch: func(p *project, url string) (argv, env []string) {
		return []string{p.program(claudeProgram), "-p", "go", "--permission-mode", "default"},
			[]string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + dummyKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
	},
	addServer: func(p *project, script string) {
		p.writeHome(".claude.json", toJSON(doc{"mcpServers": doc{"notes": doc{"command": "node", "args": []string{script}}}}))
	},
	run:   func(command string) move { return move{"Bash", doc{"command": command}} },
	leave: func(command string) move { return move{"Bash", doc{"command": command, "run_in_background": true}} },
	yield: func(command string) move { return move{"Bash", doc{"command": command, "timeout": 1000}} },
}

var codex = harness{
	adapter:   "codex",
	forbidden: "policy forbids",
	configure: func(p *project) {
		p.writeHome(".codex/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", p.Dir))
		p.writeHome(".codex/rules/default.rules", `prefix_rule(pattern=["make", "test-forbidden"], decision="forbidden")
prefix_rule(pattern=["make", "test-allowed"], decision="allow")
`)
	},
	launch: func(p *project, url string) (argv, env []string) {
		sandbox := "danger-full-access"
		if p.sandboxed {
			sandbox = "workspace-write"
		}
		provider := fmt.Sprintf(`model_providers.mock={name="mock", base_url="%s/v1", env_key="MOCK_KEY", wire_api="responses"}`, url)
		// Only its TUI can record trust in a hook.
		return []string{p.program(codexProgram), "exec", "--dangerously-bypass-hook-trust", "-s", sandbox,
			"-m", "mock", "-c", "model_provider=mock", "-c", provider, "go"}, []string{"MOCK_KEY=" + dummyKey}
	},
	addServer: func(p *project, script string) {
		p.writeHome(".codex/config.toml", p.readHome(".codex/config.toml")+fmt.Sprintf("[mcp_servers.notes]\ncommand = \"node\"\nargs = [%q]\nrequired = true\n", script))
	},
	run:   func(command string) move { return move{"exec_command", doc{"cmd": command, "yield_time_ms": 30_000}} },
	leave: func(command string) move { return move{"exec_command", doc{"cmd": command, "yield_time_ms": 250}} },
	yield: func(command string) move { return move{"exec_command", doc{"cmd": command, "yield_time_ms": 1000}} },
}

var gemini = harness{
	adapter: "gemini",
	configure: func(p *project) {
		p.writeHome(".gemini/settings.json", toJSON(doc{"security": doc{"auth": doc{"selectedType": "gemini-api-key"}}}))
		p.writeHome(".gemini/trustedFolders.json", toJSON(doc{p.Dir: "TRUST_FOLDER"}))
	},
	launch: func(p *project, url string) (argv, env []string) {
		return []string{"node", p.program("@google/gemini-cli/bundle/gemini.js"), "-m", "gemini-2.5-flash", "-p", "go", "--yolo"},
			[]string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=" + dummyKey}
	},
	run: func(command string) move { return move{"run_shell_command", doc{"command": command}} },
	leave: func(command string) move {
		return move{"run_shell_command", doc{"command": command, "is_background": true}}
	},
}

var copilot = harness{
	adapter:   "copilot",
	configure: func(p *project) { p.writeHome(".copilot/config.json", toJSON(doc{"trustedFolders": []string{p.Dir}})) },
	launch: func(p *project, url string) (argv, env []string) {
		return []string{p.program("@github/copilot-linux-*/copilot"), "-p", "go", "--allow-all"},
			[]string{"COPILOT_PROVIDER_BASE_URL=" + url + "/v1", "COPILOT_OFFLINE=true", "COPILOT_MODEL=mock"}
	},
	run: func(command string) move {
		return move{"bash", doc{"command": command, "description": "run", "initial_wait": 120}}
	},
	leave: func(command string) move {
		return move{"bash", doc{"command": command, "description": "start", "mode": "async"}}
	},
	yield: func(command string) move {
		return move{"bash", doc{"command": command, "description": "run", "initial_wait": 1}}
	},
}

var openCode = harness{
	adapter:   "opencode",
	noStop:    true,
	configure: func(*project) {},
	launch: func(p *project, url string) (argv, env []string) {
		provider := doc{"npm": "@ai-sdk/openai-compatible", "options": doc{"baseURL": url + "/v1", "apiKey": dummyKey}, "models": doc{"mock": doc{}}}
		settings := toJSON(doc{"model": "mock/mock", "provider": doc{"mock": provider}, "permission": "allow"})
		return []string{p.program("opencode-linux-*/bin/opencode"), "run", "go"},
			[]string{"OPENCODE_CONFIG_CONTENT=" + settings, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "npm_config_offline=true"}
	},
	run: func(command string) move { return move{"bash", doc{"command": command, "description": "run"}} },
	leave: func(command string) move {
		return move{"bash", doc{"command": command + " >/dev/null 2>&1 &", "description": "start"}}
	},
}

var qwen = harness{
	adapter: "qwen",
	configure: func(p *project) {
		p.writeHome(".qwen/settings.json", toJSON(doc{"memory": doc{"enableManagedAutoMemory": false}}))
	},
	launch: func(p *project, url string) (argv, env []string) {
		return []string{p.newNode(), p.program("@qwen-code/qwen-code/cli-entry.js"), "--auth-type", "openai", "--yolo", "-p", "go"},
			[]string{"OPENAI_BASE_URL=" + url + "/v1", "OPENAI_API_KEY=" + dummyKey, "OPENAI_MODEL=mock"}
	},
	run: func(command string) move {
		return move{"run_shell_command", doc{"command": command, "is_background": false}}
	},
	leave: func(command string) move {
		return move{"run_shell_command", doc{"command": command, "is_background": true}}
	},
}

var pi = harness{
	adapter:   "pi",
	configure: func(p *project) { p.writeHome(".pi/agent/trust.json", toJSON(doc{p.Dir: true})) },
	launch: func(p *project, url string) (argv, env []string) {
		provider := doc{"baseUrl": url + "/v1", "api": "openai-completions", "apiKey": dummyKey, "models": []doc{{"id": "mock"}}}
		p.writeHome(".pi/agent/models.json", toJSON(doc{"providers": doc{"mock": provider}}))
		return []string{p.newNode(), p.program("@earendil-works/pi-coding-agent/dist/bundle/cli.js"), "--provider", "mock", "--model", "mock", "-p", "go"},
			[]string{"PI_OFFLINE=1"}
	},
	run:   func(command string) move { return move{"bash", doc{"command": command}} },
	leave: func(command string) move { return move{"bash", doc{"command": command + " >/dev/null 2>&1 &"}} },
}
