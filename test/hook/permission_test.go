//go:build unix

package hook

import (
	"fmt"
	"strings"
	"testing"
)

func TestASegmentUnderARuleStaysAsWrittenAndTheUserIsTold(t *testing.T) {
	r := newRig(t)
	r.writeHome(".claude/settings.json", `{"permissions":{"deny":["Bash(npm publish:*)"]}}`)
	r.Write(".claude/settings.local.json", `{"permissions":{"ask":["Bash(npm run build:*)"]}}`)
	r.writeHome(".codex/rules/default.rules", "prefix_rule(['npm', 'publish'], 'forbidden')\nprefix_rule(['npm', 'run', 'build'], 'prompt')")
	for _, adapter := range []string{"claude-code", "codex"} {
		got := r.judge(adapter, "npm test && npm run build && npm publish")
		r.expect(adapter, got.Diagnostic, "left `npm run build` as written", r.UserHome[:strings.LastIndex(r.UserHome, "/")])
		if strings.Count(got.Command, "admission run") != 1 || !strings.HasSuffix(got.Command, " -- npm test && npm run build && npm publish") {
			t.Errorf("%s: %s", adapter, got.Command)
		}
	}
	const quoted = "npm run test -- -t 'a b' && npm publish"
	r.expectOpen("an apostrophe", r.judge("codex", quoted), quoted, "forbidden rule [npm publish]")
}

func TestRulesThatCannotBeReadStopTheRewriteButNotTheDenial(t *testing.T) {
	r := newRig(t)
	r.writeHome(".claude/settings.json", `{"permissions":`)
	r.writeHome(".codex/rules/default.rules", "for tool in tools: pass")
	for adapter, file := range map[string]string{"claude-code": "settings.json", "codex": "default.rules:1"} {
		r.expectOpen(adapter, r.judge(adapter, "npm test"), "npm test", file)
		r.expectSame(adapter+", ordinary", r.judge(adapter, "ls").Diagnostic, "")
		if r.judge(adapter, commitTree).Runs {
			t.Errorf("%s no longer denies", adapter)
		}
	}
}

func TestThePromptOfAnOldLineGetsNoAnswer(t *testing.T) {
	r := newRig(t)
	r.writeHome(".claude/settings.json", `{"permissions":{"allow":["Bash(go test:*)"]}}`)
	rewritten := r.judge("claude-code", "go test ./...").Command
	r.expect("the rewrite", rewritten, "admission run")
	for _, adapter := range []string{"claude-code", "codex"} {
		r.expectSame(adapter, r.send(adapter, r.event("PermissionRequest", doc{"command": rewritten})), "")
	}
}

func TestNothingIsRewrittenWhereTheRewriteWouldBeRefusedOrDropped(t *testing.T) {
	r := newRig(t)
	for _, change := range []doc{{"permission_mode": "dontAsk"}, {"tool_name": "Monitor"}, {"tool_name": "PowerShell"}} {
		r.expectSame(fmt.Sprint(change), r.send("claude-code", r.event("PreToolUse", doc{"command": "npm test"}, change)), "")
		r.expectSame(fmt.Sprint(change), r.ask("claude-code", r.event("PreToolUse", doc{"command": commitTree}, change)).Specific.PermissionDecision, "deny")
	}
}
