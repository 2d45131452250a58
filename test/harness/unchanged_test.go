//go:build harness && linux

package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// commands are all heavy, so that each one takes a turn.
var commands = []string{
	// Ordinary forms that allow rules cover.
	"npm test",
	"npm test 2>&1 | tail -8",
	"npm test -- --reporter=dot 2>&1 | grep -v skip | head -20",
	"npm run build && npm test",
	"npm run build >build.log 2>&1",
	"NO_COLOR=1 npx tsc",
	"timeout 120 npx tsc",
	"time npx tsc --noEmit",
	"npx tsc --noEmit; echo done",
	"npm test || true",
	"npm test -- -t 'a b'",
	// Rules from flags, from a source that is not loaded, and none at all.
	"make test",
	"make test-disallowed",
	"make test-project",
	"make test-unlisted",
	// Deny and ask rules, and checks of the harness's own that outrank an allow rule.
	"npm test && npm publish",
	"npm run test:asked",
	`make test && find . -name Makefile -exec touch found ";"`,
	"make test && cat way-out/secret",
	// A function and an alias, and a command that a second hook rewrites.
	"yarn test",
	"pnpm test",
	"npm run lint",
	// Last, because Claude Code stays in that directory.
	"cd web && npm test",
}

const (
	// standIn notes how it was started.
	standIn = "#!/bin/sh\necho \"${0##*/} $* in ${PWD##*/} with NO_COLOR=$NO_COLOR\" >>\"$HOME/../work/programs\"\n"
	bashrc  = "PATH=$HOME/stand-ins:$PATH\nyarn() { npx from-function \"$@\"; }\nalias pnpm='npx from-alias'\n"
	// otherHook stands for a tool that rewrites commands itself.
	otherHook = `grep -q 'npm run lint' && echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse",%s"updatedInput":{"command":"npm test -- from-other-hook"}}}'; exit 0`
)

func hookFor(line string) []doc {
	return []doc{{"matcher": "Bash", "hooks": []doc{{"type": "command", "command": line}}}}
}

func claudeIn(mode string) harness {
	h := claudeCode
	h.configure = func(p *project) {
		p.writeHome(".claude/settings.json", toJSON(doc{
			"permissions": doc{
				"allow": []string{"Bash(npm test:*)", "Bash(npm run build:*)", "Bash(npx tsc:*)", "Bash(find:*)", "Bash(yarn test)", "Bash(pnpm test)"},
				"ask":   []string{"Bash(npm run test:asked)"},
				"deny":  []string{"Bash(npm publish:*)"},
			},
			"hooks": doc{"PreToolUse": hookFor(fmt.Sprintf(otherHook, "")), "PermissionRequest": hookFor("cat >>" + filepath.Join(p.Dir, "prompts"))},
		}))
		p.Write(".claude/settings.json", toJSON(doc{"permissions": doc{"allow": []string{"Bash(make test-project)"}}}))
	}
	h.launch = func(p *project, url string) (argv, env []string) {
		// With CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC it has no Monitor tool. As root, it bypasses permissions only with IS_SANDBOX.
		return []string{p.program(claudeProgram), "-p", "go", "--permission-mode", mode, "--setting-sources", "user",
				"--allowedTools", "Bash(make test)", "--disallowedTools", "Bash(make test-disallowed)"},
			[]string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + dummyKey, "IS_SANDBOX=1"}
	}
	return h
}

func codexWithRules() harness {
	h := codex
	h.configure = func(p *project) {
		codex.configure(p)
		p.writeHome(".codex/rules/default.rules", `prefix_rule(["npm", "publish"], "forbidden")
prefix_rule(["npm", "run", "test:" + "asked"], "prompt")
prefix_rule(["make", "test"], "allow")
`)
		p.writeHome(".codex/hooks.json", toJSON(doc{"hooks": doc{"PreToolUse": hookFor(fmt.Sprintf(otherHook, `"permissionDecision":"allow",`))}}))
	}
	return h
}

// An outcome is all that a user or a model could notice of one call.
type outcome struct {
	programs string
	prompted bool
	heard    string
}

// noise matches what differs from run to run.
var noise = regexp.MustCompile(`(?m)^(Chunk ID|Wall time|Original token count|real|user|sys)\b.*\n|^(toolu_|call_|msg_|fco_)\S+\n|\(task \w+|/var/tmp/\S+?/(work|home)\b`)

// play sends every command, and returns what came of each.
func play(t *testing.T, h harness, withTollrun bool) (outcomes []outcome) {
	p := newProject(t, h, h.adapter == "codex")
	p.Config("admission.resources.build.capacity = 30\n")
	p.writeHome(".bashrc", bashrc)
	p.writeHome(".bash_profile", ". ~/.bashrc\n")
	p.writeHome("secret", "outside the project\n")
	p.Write("web/package.json", "{}")
	testutil.Must(t, os.Symlink(p.UserHome, filepath.Join(p.Dir, "way-out")))
	p.must(p.Command("sh", "-ec", `mkdir ~/stand-ins; cd ~/stand-ins; for name in npm npx make yarn pnpm; do printf %s "$0" >$name; chmod +x $name; done`, standIn))
	p.Vars[0] = strings.Replace(p.Vars[0], "=", "="+filepath.Join(p.UserHome, "stand-ins")+":", 1)
	if withTollrun {
		p.must(p.Command(p.Tollrun, "init", "--user", "--adapter", h.adapter))
	}

	c := p.converse()
	note := func(heard string) {
		if p.took("found") {
			heard += "find ran touch"
		}
		outcomes = append(outcomes, outcome{p.take("programs"), p.take("prompts") != "", noise.ReplaceAllString(heard, "")})
	}
	for _, command := range commands {
		note(c.shell(command))
	}
	if withTollrun && len(p.admitted()) < len(commands)/2 {
		t.Errorf("only these took a turn: %+v", p.admitted())
	}
	if h.adapter == "claude-code" {
		c.play(move{"Monitor", doc{"command": "npm test", "description": "watch", "timeout_ms": 60_000, "persistent": false}})
		// It returns before its command has run, and may report the end at once.
		started := strings.Contains(c.hear(), "Monitor started")
		testutil.Eventually(t, "the monitor's command", func() bool {
			info, err := os.Stat(filepath.Join(p.Dir, "programs"))
			return !started || err == nil && info.Size() > 0
		})
		note(fmt.Sprint("started: ", started))
	}
	return outcomes
}

func TestPromptsRefusalsAndProgramsAreTheSameWithTollrunAsWithout(t *testing.T) {
	for name, h := range map[string]harness{
		"default": claudeIn("default"), "dontAsk": claudeIn("dontAsk"), "acceptEdits": claudeIn("acceptEdits"), "plan": claudeIn("plan"),
		"auto": claudeIn("auto"), "bypassPermissions": claudeIn("bypassPermissions"), "codex": codexWithRules(),
	} {
		t.Run(name, func(t *testing.T) {
			if name != "default" {
				needAll(t)
			}
			t.Parallel()
			without, with := play(t, h, false), play(t, h, true)
			for i, command := range append(slices.Clone(commands), "Monitor: npm test")[:len(without)] {
				t.Logf("%-60s prompt: %-5t ran: %q", command, without[i].prompted, without[i].programs)
				if with[i] != without[i] {
					t.Errorf("%s\nwithout tollrun: %+v\nwith tollrun: %+v", command, without[i], with[i])
				}
			}
			ran := func(o outcome) bool { return o.programs != "" }
			if name != "plan" && !slices.ContainsFunc(without, ran) || ran(without[slices.Index(commands, "npm test && npm publish")]) {
				t.Error("the harness did not follow the rules, so the comparison shows nothing")
			}
		})
	}
}
