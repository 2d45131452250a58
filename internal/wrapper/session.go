//go:build unix

package wrapper

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/repo"
)

// sessionVariable marks what the program starts, so that the daemon knows it after its parent has ended.
const sessionVariable = "TOLLRUN_SESSION"

// RunSession makes this process a session's harness, and then replaces it with the command, whose
// terminal, signals and exit status are therefore its own. It returns only if that fails.
func RunSession(name string, command []string) int {
	program, status := findProgram(command[0])
	if status != 0 {
		return status
	}
	id := strconv.FormatUint(rand.Uint64(), 36)
	if err := beginSession(cmp.Or(name, filepath.Base(command[0])), id); err != nil {
		say(err.Error() + "; what " + command[0] + " starts has no queue and no limits. Run `tollrun doctor`")
	}
	_ = os.Setenv(sessionVariable, id) // fails only for a bad name
	return execute(program, command, os.Environ())
}

func beginSession(name, id string) error {
	daemon, err := client.New()
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	settings, broken := config.LoadProject(daemon.Home, dir)
	settings.Remember(daemon.Home)
	if broken != nil {
		say(strings.ReplaceAll(broken.Error(), "\n", "; ") + ". " + settings.Meanwhile())
	}
	checkout, queue := repo.New(repo.Options{}).Checkout(dir), settings.Admission.Guard.Resource
	resource := settings.Admission.Resources[queue]
	reply, err := daemon.Ask(protocol.Request{Op: protocol.OpBeginSession, Hook: &protocol.HookEvent{
		Moment: protocol.SessionStart, Adapter: strings.ReplaceAll(name, ":", "-"), Session: id,
		Harness: &protocol.Harness{Project: dir, Variables: []string{sessionVariable + "=" + id}},
		Command: &protocol.Command{
			Dir: dir, ProjectRoot: settings.ProjectRoot, Repository: checkout.Repository, Worktree: checkout.Worktree, Branch: checkout.Branch,
			Resource: queue, Limits: protocol.Limits{Memory: resource.Memory.String(), Deadline: time.Duration(resource.Deadline), Cores: int(resource.Cores)},
		},
	}}, client.Patience)
	for _, notice := range reply.Notices {
		say(notice)
	}
	return err
}
