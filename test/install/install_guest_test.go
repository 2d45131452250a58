//go:build guest && linux

package install

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

var built = flag.String("built", "", "the `directory` that make test-install has filled")

// artifact finds the one file that make dist built with this ending.
func artifact(t *testing.T, ending string) string {
	t.Helper()
	if *built == "" || !testutil.InGuest() {
		t.Fatal("these tests change the system: run make test-install")
	}
	matches, _ := filepath.Glob(filepath.Join(*built, "dist", "*"+ending))
	if len(matches) != 1 {
		t.Fatalf("want one %s, found %q", ending, matches)
	}
	return matches[0]
}

func TestInstallDebianPackage(t *testing.T) {
	deb, root := artifact(t, ".deb"), asRoot(t)
	root.sh(`mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates && touch /var/lib/dpkg/status && dpkg -i "$1"`, deb)
	hasFiles(t, "/usr", "share/zsh/vendor-completions/_tollrun", "share/man/man1/tollrun-init.1.gz", "share/man/man8/tollrund.8.gz", "share/doc/tollrun/copyright",
		"share/tollrun/.claude-plugin/marketplace.json", "share/tollrun/plugin/.codex-plugin/plugin.json")
	if state := root.sh("systemctl is-active tollrund || true"); state != "inactive" {
		t.Errorf("the package left the service %s", state)
	}

	root.sh("systemctl enable --no-reload --now tollrund")
	user := asTester(t, "/usr/bin", "tollrun")
	before := queuesAndContains(user, "system")

	id := user.sh("tollrun own --detach -- sleep 600")
	root.sh(`dpkg -i "$1"`, deb)
	if after := report[protocol.Agent](user, "daemon status"); after.PID == before.PID || after.Mode != "system" {
		t.Errorf("the upgrade did not restart the system daemon: %+v", after)
	}
	if job := report[protocol.Job](user, "job show "+id); job.State == protocol.Completed {
		t.Errorf("the upgrade ended a job: %+v", job)
	}
	user.sh(`tollrun job cancel "$1"`, id)

	root.sh("dpkg --purge tollrun")
	isGone(root, "/usr/bin/tollrun", "/var/lib/tollrun")
	warnsAndRuns(user)
}

func TestInstallRPM(t *testing.T) {
	rpm, root := artifact(t, ".rpm"), asRoot(t)
	// Its database does not know that Debian has a /bin/sh.
	root.sh(`rpm --force-debian --nodeps -i "$1"`, rpm)
	hasFiles(t, "/usr", "share/zsh/site-functions/_tollrun", "share/man/man1/tollrun.1.gz", "share/licenses/tollrun/LICENSE", "share/tollrun/.agents/plugins/marketplace.json")
	root.sh("getent group tollrun && systemctl enable --no-reload tollrund")
	root.sh(`rpm --force-debian --nodeps -U --replacepkgs "$1" && systemctl is-enabled tollrund`, rpm)
	if build := report[struct{ Version string }](root, "version"); build.Version == "devel" {
		t.Error("the packaged program does not know its version")
	}
	root.sh("rpm --force-debian -e tollrun")
	isGone(root, "/usr/bin/tollrun")
}

// The clone that was built is gone, and was never in this machine.
func TestInstallFromClone(t *testing.T) {
	artifact(t, ".deb")
	root := asRoot(t)
	root.sh(`cp -R "$1"/root/usr/local/. /usr/local`, *built)
	hasFiles(t, "/usr/local", "share/zsh/site-functions/_tollrun", "share/man/man1/tollrun-admission-run.1", "share/man/man8/tollrund.8", "share/tollrun/plugin/hooks/codex.json")
	root.sh("systemd-sysusers tollrun.conf && systemctl start tollrund")
	t.Cleanup(func() { root.sh("systemctl stop tollrund && rm /usr/local/bin/tollrun*") })
	queuesAndContains(asTester(t, "/usr/local/bin", "tollrun"), "system")
}

func TestInstallArchiveWithoutRoot(t *testing.T) {
	archive := artifact(t, ".tar.gz")
	asRoot(t).sh(`cd "${1%/*}" && sha256sum --check SHA256SUMS && install -m 644 "$1" /tmp/tollrun.tar.gz`, archive)
	user := asTester(t, "/home/tester/.local/bin")
	user.sh("mkdir -p ~/.local && tar -xzf /tmp/tollrun.tar.gz -C ~/.local --strip-components=1")
	hasFiles(t, "/home/tester/.local", "share/man/man1/tollrun.1")
	t.Cleanup(func() { user.sh("tollrun daemon stop --force") })
	queuesAndContains(user, "on-demand")
}

func hasFiles(t *testing.T, prefix string, names ...string) {
	t.Helper()
	everywhere := []string{
		"bin/tollrun", "bin/tollrund", "lib/systemd/system/tollrund.service", "lib/sysusers.d/tollrun.conf",
		"share/bash-completion/completions/tollrun", "share/fish/vendor_completions.d/tollrun.fish",
	}
	for _, name := range append(names, everywhere...) {
		want := os.FileMode(0o644)
		if strings.HasPrefix(name, "bin/") {
			want = 0o755
		}
		if info, err := os.Stat(filepath.Join(prefix, name)); err != nil {
			t.Error(err)
		} else if info.Mode() != want || info.Size() == 0 {
			t.Errorf("%s has mode %v and %d bytes", name, info.Mode(), info.Size())
		}
	}
}

func isGone(root *account, paths ...string) {
	root.T.Helper()
	for _, path := range append(paths, "/etc/systemd/system/multi-user.target.wants/tollrund.service", "/run/tollrun/agent.sock") {
		if _, err := os.Lstat(path); err == nil {
			root.T.Errorf("%s is still there", path)
		}
	}
	if state := root.sh("systemctl is-active tollrund || true"); state != "inactive" {
		root.T.Errorf("the service is %s", state)
	}
}
