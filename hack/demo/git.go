//go:build unix

package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

const (
	commits = 300
	scan    = "git log --oneline -S " + gitfixture.Needle
)

func (s *stage) cloneHistory(commits int) error {
	upstream, err := gitfixture.NewUpstream(filepath.Join(s.root, "upstream.git"), commits)
	if err == nil {
		s.clone, err = upstream.Clone(filepath.Join(s.root, "clone"), gitfixture.Blobless)
	}
	return err
}

func denyScan(s *stage) error {
	if err := s.cloneHistory(commits); err != nil {
		return err
	}
	c, err := s.newCoder("history", s.clone.Dir)
	if err != nil {
		return err
	}
	return errors.Join(c.succeed("git log --oneline -2"), c.isDenied(scan), c.isDenied(`sh -c 'git commit-tree HEAD^{tree} -m wip'`))
}

func hideScan(s *stage) error {
	if s.daemon.Tracer == "none" {
		s.print("Skipped: only a tracer sees into scripts.")
		s.gaps = append(s.gaps, "scans hidden in scripts: "+s.daemon.TracerMissing)
		return nil
	}
	if _, err := s.project("clone", map[string]string{"search.sh": "#!/bin/sh\n" + scan + "\n"}); err != nil {
		return err
	}
	c, err := s.newCoder("search", s.clone.Dir)
	if err == nil {
		err = c.isStopped("./search.sh", protocol.Budget)
	}
	if err != nil {
		return err
	}
	fetches, err := s.clone.Fetches()
	if err != nil {
		return err
	}
	s.print(fmt.Sprintf("The server saw %d fetches. The whole scan needs about %d.", fetches, commits))
	if fetches > commits/2 {
		return errors.New("the scan was stopped late")
	}
	return nil
}

// prove relies on the exit status of canary, which is 0 only when all is proven.
func prove(s *stage) error { return s.enter("canary") }
