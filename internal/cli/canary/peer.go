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
	"github.com/tollrun/tollrun/internal/hook"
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
	if p.unusable != nil {
		return p
	}
	targets := hook.Targets(options.Client.Home, []string{"-x", p.name})
	if !slices.ContainsFunc(targets, func(t classifier.Target) bool { return t.Protected != "" }) {
		p.unusable = errors.New("no second session could be set up here; that needs pgrep, and a daemon with sessions on")
	}
	return p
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
	// Its parent exits: beneath a canary that a coding agent runs, it would be that agent's own.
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
