package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

const columns, lines = 80, 24

// The checks in the picture. Each program is a stand-in that takes that much memory.
var sitters = []struct {
	adapter, session, command string
	mebibytes                 int
}{
	{"claude-code", "web", "tsc --noEmit", 410},
	{"codex", "api", "pytest -x", 170},
	{"claude-code", "ui", "bun test", 90},
	{"codex", "core", "cargo test --workspace", 520},
	{"claude-code", "docs", "next build", 380},
}

// picture fills a queue, and draws what `tollrun top` shows of it in tmux.
func picture(s *stage, path string) error {
	if err := pose(s); err != nil {
		return err
	}
	tmux := func(args ...string) (string, error) {
		return s.run(s.command(s.root, "tmux", append([]string{"-u", "-S", filepath.Join(s.root, "tmux"), "-f", os.DevNull}, args...)...)).expect(0)
	}
	// The server ends with its only window, which ends with the timeout.
	if _, err := tmux("new-session", "-d", "-x", fmt.Sprint(columns), "-y", fmt.Sprint(lines), "timeout", "--foreground", "20", "tollrun", "top"); err != nil {
		return err
	}
	time.Sleep(12 * time.Second) // for times worth showing
	screen, err := tmux("capture-pane", "-p", "-e")
	if err != nil {
		return err
	}
	if _, err := tmux("send-keys", "q"); err != nil {
		return err
	}
	s.print("")
	s.quote(screen)
	return os.WriteFile(path, []byte(svg(screen)), 0o644)
}

func pose(s *stage) error {
	files := map[string]string{
		".tollrun.toml": "[admission.guard]\nresource = \"build\"\ntoolchains = [\"node\", \"python\", \"rust\", \"make\"]\n" +
			"[admission.resources.build]\nmemory = \"600MiB\"\ndeadline = \"10m\"\n",
		"Makefile": "test:\n\t@\"$$DEMO\" -grow 30 -hold 1m >/dev/null 2>&1 &\n",
	}
	for _, sitter := range sitters {
		files[strings.Fields(sitter.command)[0]] = fmt.Sprintf("#!/bin/sh\nexec \"$DEMO\" -grow %d -hold \"$HOLD\"\n", sitter.mebibytes)
	}
	dir, err := s.project("app", files)
	if err != nil {
		return err
	}
	if _, err := s.project("state", map[string]string{"config.toml": "[admission]\npool = \"1GiB\"\n[admission.resources.build]\ncapacity = 4\n"}); err != nil {
		return err
	}
	if _, err := (coder{s, "codex", "e2e", dir}).call("make test", rewrites).expect(0); err != nil {
		return err
	}
	var again []func() error
	for _, sitter := range sitters {
		c := coder{s, sitter.adapter, sitter.session, dir}
		command, err := c.propose(sitter.command, rewrites)
		if err != nil {
			return err
		}
		// The first run teaches the size.
		if _, err := c.bash("PATH=$PWD:$PATH HOLD=500ms " + command).expect(0); err != nil {
			return err
		}
		again = append(again, func() error {
			go c.bash("PATH=$PWD:$PATH HOLD=1m " + command)
			time.Sleep(2 * time.Second)
			_, err := s.await("entered by "+c.name(), func(job protocol.Job) bool { return job.Owner == c.name() && job.Outcome == "" })
			return err
		})
	}
	if err := s.cloneHistory(gitfixture.MinCommits); err != nil {
		return err
	}
	for _, command := range []string{"git log -p --all", "git commit-tree HEAD^{tree} -m wip"} {
		if _, err := s.gitCoder().propose(command, denies); err != nil {
			return err
		}
	}
	for _, enter := range again {
		if err := enter(); err != nil {
			return err
		}
	}
	return nil
}
