//go:build harness && linux

package windows

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

// A wine is a Windows of the test's own, with tollrun.exe.
type wine struct {
	*testutil.Env
	loader, drive string
}

func startWine(t *testing.T) wine {
	root := os.Getenv("TOLLRUN_TEST_WINE")
	if root == "" {
		t.Skip("make test-wine runs it")
	}
	w := wine{Env: testutil.New(t), loader: root + "/usr/lib/wine/wine64"}
	prefix, server := w.UserHome+"/wine", root+"/usr/lib/wine/wineserver"
	w.drive = prefix + "/drive_c"
	system := w.drive + "/windows/system32"
	testutil.Must(t, os.MkdirAll(system, 0o755))
	w.Vars = []string{
		"HOME=" + w.UserHome, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "WINEPREFIX=" + prefix,
		"WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml=", // it would download those
	}
	run := func(program string, args ...string) {
		if result := w.Finish(w.Command(program, args...)); result.Code != 0 {
			t.Fatalf("%s: %+v", program, result)
		}
	}
	run("cp", root+"/usr/x86_64-w64-mingw32/lib/zlib1.dll", system) // as installing Wine would
	run(server, "--persistent")
	t.Cleanup(func() {
		run(server, "--kill")
		run(server, "--wait")
	})
	testutil.Must(t, w.Command(w.loader, "wineboot", "--init").Run())

	// Go's runtime needs ProcessPrng, which Wine 8.0 has only under its older name.
	exports := w.Write("random.def", "EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
	run("ld", "-m", "i386pep", "--shared", "--entry", "0", "-o", system+"/bcryptprimitives.dll", exports)
	run("cp", root+"/tollrun.exe", w.drive+"/windows/")
	return w
}

func (w wine) hook(adapter string, payload []byte, command string) hook.Reading {
	w.T.Helper()
	cmd := w.Command(w.loader, "tollrun.exe", "hook", "--adapter", adapter)
	cmd.Stdin = bytes.NewReader(payload)
	result := w.Finish(cmd)
	if result.Code != 0 {
		w.T.Errorf("%s on %q: %+v", adapter, command, result)
	}
	return hook.ReadReply(adapter, []byte(result.Stdout), result.Code, command)
}

// want checks a reading. An empty reason is a command that runs as written, with nothing said.
func want(t *testing.T, got hook.Reading, command, reason string) {
	t.Helper()
	if reason == "" && got != (hook.Reading{Runs: true, Command: command}) || reason != "" && (got.Runs || !strings.Contains(got.Reason, reason)) {
		t.Errorf("%s: %+v, want the reason %q", command, got, reason)
	}
}

func TestTheWindowsHook(t *testing.T) {
	const commitTree, scan = "git commit-tree HEAD^{tree} -m x", "git log -Sneedle"
	const partial, full = `C:\My Work\partial`, `C:\My Work\full`
	w := startWine(t)
	upstream, err := gitfixture.NewUpstream(w.Dir+"/upstream", gitfixture.MinCommits)
	testutil.Must(t, err)
	for name, filter := range map[string]gitfixture.Filter{"partial": gitfixture.Blobless, "full": gitfixture.Full} {
		_, err = upstream.Clone(filepath.Join(w.drive, "My Work", name), filter)
		testutil.Must(t, err)
	}
	judge := func(adapter, command, dir string) hook.Reading {
		return w.hook(adapter, hook.Payload(adapter, command, dir), command)
	}

	t.Run("every harness", func(t *testing.T) {
		for _, adapter := range hook.Adapters() {
			want(t, judge(adapter, commitTree, full), commitTree, "commit-tree")
			want(t, judge(adapter, "npm test", full), "npm test", "")
		}
	})
	t.Run("Git Bash", func(t *testing.T) {
		for _, test := range []struct{ command, dir, reason string }{
			{scan, partial, "partial clone"},
			{scan, full, ""},
			{"git.exe log -Sneedle", partial, "partial clone"},
			{"cd ../partial && " + scan, full, "partial clone"},
			{`git -C "C:\My Work\partial" log -Sneedle`, full, "partial clone"},
			{`cd "C:/My Work/partial" && ` + scan, full, "partial clone"},
			{`cd "/c/My Work/partial" && ` + scan, full, "partial clone"},
			{`cd "/c/My Work/full" && ` + scan, partial, ""},
		} {
			want(t, judge("claude-code", test.command, test.dir), test.command, test.reason)
		}
	})
	t.Run("PowerShell", func(t *testing.T) {
		for command, reason := range map[string]string{
			"$id = " + commitTree: "commit-tree",
			`& 'C:\Program Files\Git\cmd\git.exe' commit-tree HEAD^{tree}`: "commit-tree",
			`Set-Location ..\partial; ` + scan:                             "partial clone",
			`Push-Location -Path "C:\My Work\partial"; ` + scan:            "partial clone",
			`pushd ..\partial; Pop-Location; ` + scan:                      "",
			`git -C 'C:\My Work\partial' log -Sneedle`:                     "partial clone",
			`Write-Output 'git commit-tree'; ` + scan:                      "",
		} {
			payload := bytes.Replace(hook.Payload("claude-code", command, full), []byte(`"Bash"`), []byte(`"PowerShell"`), 1)
			want(t, w.hook("claude-code", payload, command), command, reason)
		}
		payload := bytes.Replace(hook.Payload("copilot", commitTree, full), []byte(`"bash"`), []byte(`"powershell"`), 1)
		want(t, w.hook("copilot", payload, commitTree), commitTree, "commit-tree")
	})
	t.Run("a payload as PowerShell pipes it", func(t *testing.T) {
		payload := "\ufeff" + strings.TrimSpace(string(hook.Payload("claude-code", commitTree, full))) + "\r\n"
		want(t, w.hook("claude-code", []byte(payload), commitTree), commitTree, "commit-tree")
	})
	t.Run("a fault runs the command, and says so", func(t *testing.T) {
		if got := w.hook("claude-code", []byte("{"), "ls"); !got.Runs || got.Diagnostic == "" {
			t.Errorf("%+v", got)
		}
	})
}
