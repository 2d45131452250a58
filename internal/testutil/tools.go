package testutil

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// FindProgram looks where Debian keeps PostgreSQL's programs, and then on PATH. It is empty if there is none.
func FindProgram(name string) string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[0]
	}
	path, _ := exec.LookPath(name)
	return path
}

// OnPath puts a shell script first on the PATH of commands.
func (e *Env) OnPath(name, script string) {
	dir := filepath.Dir(e.Write("bin/"+name, "#!/bin/sh\n"+script+"\n"))
	if path := strings.TrimPrefix(e.Vars[0], "PATH="); !strings.HasPrefix(path, dir) {
		e.Vars[0] = "PATH=" + dir + string(filepath.ListSeparator) + path
	}
}

// UseToolsOffline lets go, cargo and npm run under the private home, with no network.
func (e *Env) UseToolsOffline() {
	userHome, _ := os.UserHomeDir()
	userCache, _ := os.UserCacheDir()
	e.Vars = append(e.Vars,
		"GOCACHE="+cmp.Or(os.Getenv("GOCACHE"), filepath.Join(userCache, "go-build")), "GOFLAGS=-trimpath", "GOPROXY=off", "CGO_ENABLED=0",
		"RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(userHome, ".rustup")), "CARGO_NET_OFFLINE=true",
		"npm_config_offline=true", "npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false",
	)
}

// WrapPostgres puts initdb and pg_ctl on the PATH. They refuse to run as root, so then they run as nobody.
func (e *Env) WrapPostgres() {
	asUser := ""
	if os.Geteuid() == 0 {
		asUser = "setpriv --reuid 65534 --regid 65534 --clear-groups"
		Must(e.T, os.Chmod(filepath.Join(e.Dir, "..", ".."), 0o755))
		Must(e.T, os.Chmod(e.Dir, 0o777))
	}
	for _, name := range []string{"initdb", "pg_ctl"} {
		e.OnPath(name, fmt.Sprintf(`exec %s '%s' "$@"`, asUser, FindProgram(name)))
	}
}
