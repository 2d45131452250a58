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

func (s *stage) gitCoder() coder { return coder{s, "claude-code", "history", s.clone.Dir} }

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
	c := s.gitCoder()
	if _, err := c.call("git log --oneline -2", passes).expect(0); err != nil {
		return err
	}
	for _, command := range []string{scan, `sh -c 'git commit-tree HEAD^{tree} -m wip'`} {
		if _, err := c.propose(command, denies); err != nil {
			return err
		}
	}
	return nil
}

func hideScan(s *stage) error {
	if s.agent.Tracer == "none" {
		s.print("Skipped: only a tracer sees into scripts.")
		s.gaps = append(s.gaps, "scans hidden in scripts: "+s.agent.TracerMissing)
		return nil
	}
	if _, err := s.project("clone", map[string]string{"search.sh": "#!/bin/sh\n" + scan + "\n"}); err != nil {
		return err
	}
	if r := s.gitCoder().call("./search.sh", passes); r.err != nil {
		return r.err
	}
	job, err := s.await("stopped at its budget", func(job protocol.Job) bool { return job.Outcome == protocol.Budget })
	if err != nil {
		return err
	}
	s.print(fmt.Sprintf("Job %s: %s", job.ID, job.Explanation))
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
