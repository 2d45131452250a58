package cgroup

import (
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/tollrun/tollrun/internal/inherited"
)

// anchorScript is sent the scope's directory. It outlives a daemon that crashes, as the jobs do.
const anchorScript = `read -r scope; while [ -d "$scope" ]; do sleep 5; done`

// anchorLogin leaves a shell in our login session, before we move out of that.
// It stays for as long as the cgroup that until is given.
//
// A login with a process left in it, as after nohup, outlasts the logout. But we move such
// processes beneath the user manager, which logind stops soon after the last login is empty.
func anchorLogin(own dir) (until func(scope dir)) {
	if os.Geteuid() == 0 || !strings.HasPrefix(own.name(), "session-") {
		return func(dir) {}
	}
	shell := exec.Command("/bin/sh", "-c", anchorScript, "tollrun-anchor")
	shell.Dir, shell.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	input, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return func(dir) {}
	}
	inherited.Withhold(shell.Process.Pid)
	return func(scope dir) {
		_, _ = io.WriteString(input, string(scope)+"\n") // it fails only if the shell was killed
		go shell.Wait()                                  //nolint:errcheck // it only has to be reaped
	}
}
