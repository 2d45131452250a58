package hook

import (
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/repo"
)

const (
	maxText  = 1 << 10 // bytes
	maxLabel = 200     // characters
)

// describeCommand is what the daemon needs to make a job of a call.
func describeCommand(c harness.Call, work classifier.Work, checkout repo.Checkout, settings config.Config) *protocol.Command {
	command := &protocol.Command{
		Text:           strings.ToValidUTF8(c.Text[:min(len(c.Text), maxText)], ""),
		Label:          display.Cut(redact.In(c.Dir).Command(c.Script, work.Argv), maxLabel),
		Masked:         true,
		Digest:         work.Form.Digest(),
		Family:         work.Form.FamilyDigest(),
		Dir:            c.Dir,
		ProjectRoot:    settings.ProjectRoot,
		Repository:     checkout.Repository,
		Worktree:       checkout.Worktree,
		Branch:         checkout.Branch,
		Variable:       c.Variable,
		Background:     c.Background || work.Background,
		Detaches:       work.Detaches,
		Narrow:         work.Narrow,
		Dirs:           work.Dirs,
		AllowsPeerKill: work.AllowsPeerKill,
		PeerKills:      work.PeerKills[:min(len(work.PeerKills), protocol.MaxPIDs)],
		GitDir:         work.GitDir,
	}
	if git := settings.Git; work.GitDir != "" {
		command.GitLimits = protocol.Limits{Memory: git.Memory.String(), Deadline: time.Duration(git.Deadline)}
		if git.MaxGrowth != config.Default().Git.MaxGrowth {
			command.GitLimits.MaxGrowth = git.MaxGrowth.String()
		}
	}
	return command
}

// joinQueue lets the command take a turn, if its text or its past runs show it to be heavy.
func joinQueue(command *protocol.Command, work classifier.Work, settings config.Config, wait time.Duration) {
	name := settings.Admission.Guard.Resource
	if name == "" || work.Exempt || work.Endless {
		return
	}
	resource := settings.Admission.Resources[name]
	command.Resource, command.Heavy, command.Wait = name, work.Heavy, wait
	command.Limits = protocol.Limits{Memory: resource.Memory.String(), Deadline: time.Duration(resource.Deadline), Cores: int(resource.Cores)}
}
