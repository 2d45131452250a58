//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const columns, lines = 100, 28

// The checks in the picture. Each program only takes that much memory.
var checks = []struct {
	session, branch, command string
	mebibytes                int
}{
	{"web", "dark-mode", "tsc --noEmit", 410},
	{"api", "fix-login", "pytest -x", 170},
	{"ui", "main", "bun test", 90},
	{"core", "parser", "cargo test --workspace", 520},
	{"docs", "main", "next build", 380},
}

// picture fills a queue, and draws what `tollrun top` shows of it in tmux.
func picture(s *stage, path string) error {
	if err := fillQueue(s); err != nil {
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

func fillQueue(s *stage) error {
	programs := map[string]string{}
	for _, check := range checks {
		programs[strings.Fields(check.command)[0]] = fmt.Sprintf("#!/bin/sh\nexec \"$DEMO\" -grow %d -hold \"$(cat hold)\"\n", check.mebibytes)
	}
	_, programsErr := s.project("bin", programs)
	_, configErr := s.project("state", map[string]string{"config.toml": "[admission]\npool = \"1GiB\"\n[admission.resources.build]\ncapacity = 4\n"})
	if err := errors.Join(programsErr, configErr, s.awaitPool(1<<30), s.cloneHistory(gitfixture.MinCommits)); err != nil {
		return err
	}
	const config = "[admission.guard]\nresource = \"build\"\ntoolchains = [\"node\", \"python\", \"rust\"]\n" +
		"[admission.resources.build]\nmemory = \"600MiB\"\ndeadline = \"10m\"\n"
	// The first run teaches the size.
	for _, check := range checks {
		c, err := s.coderIn(check.session, map[string]string{".tollrun.toml": config, "hold": "500ms"})
		if err == nil {
			_, err = s.run(s.command(s.root, "git", "init", "-b", check.branch, check.session)).expect(0)
		}
		if err == nil {
			err = c.succeed(check.command)
		}
		if err != nil {
			return err
		}
	}
	history, err := s.newCoder("history", s.clone.Dir)
	if err != nil {
		return err
	}
	if err := errors.Join(history.isDenied("git log -p --all"), history.isDenied("git commit-tree HEAD^{tree} -m wip")); err != nil {
		return err
	}
	history.Exit()
	for i, check := range checks {
		if _, err := s.project(check.session, map[string]string{"hold": "1m"}); err != nil {
			return err
		}
		s.coders[i].send(standin.Input{Command: check.command})
		time.Sleep(2 * time.Second)
	}
	return nil
}
