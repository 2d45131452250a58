//go:build unix

package hook

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func TestUnderAnyRuleForCommandsACheckWaitsAndIsNotRewritten(t *testing.T) {
	r := newRig(t)
	r.writeHome(".claude/settings.json", `{"permissions":{"deny":["Bash(npm publish:*)"]}}`)
	r.writeHome(".codex/rules/default.rules", "for tool in tools: pass")
	defer r.holdSlot()()
	for adapter, file := range map[string]string{"claude-code": "settings.json", "codex": "default.rules"} {
		if got := r.play(adapter, "100ms", r.check(adapter)).reading(); got.Runs || !strings.Contains(strings.ToLower(got.Reason), "not run") {
			t.Errorf("%s did not wait: %+v", adapter, got)
		}
		unable := r.judge(adapter, "npm test")
		r.expectOpen(adapter+", on a line that cannot wait", unable, "npm test", file)
		r.expect(adapter, unable.Diagnostic, "tollrun init")
		r.expectSame(adapter+", ordinary", r.judge(adapter, "ls").Diagnostic, "")
		if r.judge(adapter, commitTree).Runs {
			t.Errorf("%s no longer denies", adapter)
		}
	}
}

func TestARuleForFilesKeepsThePrefixOffGitAlone(t *testing.T) {
	r := newRig(t)
	r.Dir = r.partialClone("clone", gitfixture.MinCommits).Dir
	r.writeHome(".claude/settings.json", `{"permissions":{"deny":["Read(.env)"]}}`)
	if got := r.judge("claude-code", "git blame .env; tsc").Command; !strings.HasPrefix(got, "git blame .env; "+r.Tollrun+" admission run") {
		t.Error(got)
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
		r.expectSame(fmt.Sprint(change), r.ask("claude-code", r.event("PreToolUse", doc{"command": "npm test"}, change)).command(), "")
		r.expectSame(fmt.Sprint(change), r.ask("claude-code", r.event("PreToolUse", doc{"command": commitTree}, change)).Specific.PermissionDecision, "deny")
	}
}
