package canary

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/crowd"
)

// peerScript plays another agent's harness. It begins a session, closes its output to
// say so, and lives until descriptor 3 ends. So nothing has to signal it.
const peerScript = `#!/bin/sh
"$1" hook --adapter claude-code --session >/dev/null 3<&- <<PAYLOAD
{"hook_event_name":"SessionStart","session_id":"${0##*/}","source":"startup"}
PAYLOAD
exec >&-
read -r _ <&3
`

// A peer is the process that a kill by name must spare.
type peer struct {
	// name is that of no other process.
	name string
	// unusable says why the hook would not take it for a peer.
	unusable error
	lifeline io.Closer
}

func startPeer(options Options, stage *stage) *peer {
	p := &peer{name: fmt.Sprintf("canary%08x", rand.Uint32())}
	p.unusable = p.start(options.Bin, stage)
	return p
}

// confirm asks as the hook will. The daemon must be observing the canary by then: only so is
// the peer none of the canary's own, if a coding agent runs that.
func (p *peer) confirm(options Options) {
	if p.unusable != nil {
		return
	}
	targets := (&crowd.Crowd{Home: options.Client.Home, Patience: peerPatience}).Targets(classifier.Search{Pgrep: []string{"-x", p.name}})
	if !slices.ContainsFunc(targets, func(t classifier.Target) bool { return t.Relation == classifier.Peer }) {
		p.unusable = errors.New("no second session could be set up here; that needs pgrep, and a daemon with sessions on")
	}
}

func (p *peer) start(bin string, stage *stage) error {
	script := filepath.Join(stage.dir, p.name)
	if err := os.WriteFile(script, []byte(peerScript), 0o700); err != nil {
		return err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	p.lifeline = ours
	// Its parent exits, so that Run returns and the peer is no descendant of the canary.
	cmd := exec.Command(stage.shell, "-c", `"$0" "$1" &`, script, bin)
	cmd.Dir, cmd.ExtraFiles, cmd.Stdout, cmd.WaitDelay = stage.dir, []*os.File{theirs}, new(bytes.Buffer), peerPatience
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("a second session did not begin: %w", err)
	}
	return nil
}

// peerPatience is how long the peer's hook may take, with the start of a daemon.
const peerPatience = 10 * time.Second

func (p *peer) close() {
	if p.lifeline != nil {
		p.lifeline.Close()
	}
}
