//go:build guest && linux

package install

import (
	"encoding/json"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// account runs shell commands as one user of the guest, with nothing of the checkout in reach.
type account struct {
	testutil.Env
	credential *syscall.Credential
}

// asRoot starts from a machine on which tollrun has never been.
func asRoot(t *testing.T) *account {
	root := &account{Env: testutil.Env{T: t, Dir: "/", Vars: []string{"HOME=/root", "PATH=/usr/sbin:/usr/bin"}}}
	root.sh(`sed -i /^tollrun:/d /etc/group
		rm -f /etc/gshadow
		rm -rf /var/lib/tollrun /home/tester/.local /home/tester/project
		mkdir -p /etc/tollrun
		printf '[admission.resources.build]\ncapacity = 1\n' >/etc/tollrun/config.toml`)
	// Under emulation, generators take most of the time of each daemon-reload.
	root.sh(`[ -d /etc/systemd/system-generators ] || { mkdir /etc/systemd/system-generators
		cd /usr/lib/systemd/system-generators; for name in *; do ln -s /dev/null "/etc/systemd/system-generators/$name"; done; }`)
	return root
}

func asTester(t *testing.T, bin string, groups ...string) *account {
	a := &account{
		Env:        testutil.Env{T: t, Dir: "/home/tester", Vars: []string{"HOME=/home/tester", "XDG_RUNTIME_DIR=/run/user/1000"}},
		credential: &syscall.Credential{Uid: 1000, Gid: 1000},
	}
	a.Vars = append(a.Vars, "PATH=/home/tester/project/bin:"+bin+":/usr/bin")
	for _, name := range groups {
		group, err := user.LookupGroup(name)
		testutil.Must(t, err)
		gid, err := strconv.ParseUint(group.Gid, 10, 32)
		testutil.Must(t, err)
		a.credential.Groups = append(a.credential.Groups, uint32(gid))
	}
	a.sh(`mkdir -p project/bin && cd project && echo '{}' >package.json
		printf '#!/bin/sh\nuntil grep tollrun /proc/self/cgroup; do sleep 0.1; done\n' >bin/npm && chmod +x bin/npm`)
	a.Dir = "/home/tester/project"
	return a
}

func (a *account) command(script string, args ...string) *exec.Cmd {
	cmd := a.Command("/bin/sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}

func (a *account) sh(script string, args ...string) string {
	a.T.Helper()
	result := a.Finish(a.command(script, args...))
	if result.Code != 0 {
		a.T.Fatalf("%s: %+v", script, result)
	}
	return strings.TrimSpace(result.Stdout)
}

func report[Report any](a *account, command string) (r Report) {
	a.T.Helper()
	testutil.Must(a.T, json.Unmarshal([]byte(a.sh("tollrun "+command+" --json")), &r))
	return r
}

// harness starts a stand-in for Claude Code with the line that init wrote.
func (a *account) harness() *standin.Harness {
	a.T.Helper()
	doc, err := settings.ReadJSON(filepath.Join(a.Dir, ".claude", "settings.json"))
	testutil.Must(a.T, err)
	return a.HarnessWith(standin.Options{HookLine: doc.Scalar("hooks", "PreToolUse", "0", "hooks", "0", "command"), User: a.credential})
}

// queuesAndContains goes from init to a heavy check that waits its turn, and to one that meets its limit.
func queuesAndContains(a *account, mode string) protocol.Agent {
	t := a.T
	a.sh("tollrun init --adapter claude-code")
	holder := a.sh("tollrun admission run --resource build --detach -- sleep 600")
	agent := report[protocol.Agent](a, "daemon status")
	if agent.Mode != mode || agent.Containment != "cgroup2" {
		t.Fatalf("want a %s daemon with cgroups: %+v", mode, agent)
	}

	h := a.harness()
	defer h.Exit()
	check := h.Start("npm test")
	testutil.Eventually(t, "the check to wait", func() bool {
		status := report[struct{ Resources []protocol.Resource }](a, "admission status --resource build")
		return len(status.Resources[0].Waiters) == 1
	})
	if early := check.SoFar(); early.Command != "" {
		t.Errorf("the check started beside the holder: %+v", early)
	}
	a.sh(`tollrun job cancel "$1"`, holder)
	if r := check.Wait(); r.Code != 0 || r.Command != "npm test" {
		t.Errorf("want the check unchanged, and in a cgroup of tollrun's: %+v", r)
	}

	hog := a.Finish(a.command("tollrun admission run --resource build --memory 32MiB -- dd if=/dev/zero of=/dev/null bs=128M count=1"))
	if hog.Code != 137 || !strings.Contains(hog.Stderr, "32MiB") {
		t.Errorf("want a kill at the limit: %+v", hog)
	}
	return agent
}

func warnsAndRuns(a *account) {
	h := a.harness()
	defer h.Exit()
	if r := h.Run("echo ran"); r.Output != "ran\n" || !strings.Contains(r.User, "tollrun init") {
		a.T.Errorf("with tollrun removed, want the command as written and a warning: %+v", r)
	}
}
