package cgroup

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"

	"github.com/tollrun/tollrun/internal/proc"
)

// maxRounds bounds every chase after processes that keep forking.
const maxRounds = 100

// chase acts once on each process that list returns, until it returns nothing new.
func chase(rounds int, list func() ([]Process, error), act func(Process) error) (caughtUp bool, err error) {
	done := make(map[Process]bool)
	var errs []error
	for range rounds {
		processes, err := list()
		errs = append(errs, err)
		before := len(done)
		for _, p := range processes {
			if !done[p] {
				done[p] = true
				errs = append(errs, unlessGone(act(p)))
			}
		}
		if len(done) == before {
			return true, errors.Join(errs...)
		}
	}
	return false, errors.Join(errs...)
}

func unlessGone(err error) error {
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}

// signalJob signals every member that it can, and reports those it could not.
func signalJob(job Tree, sig syscall.Signal) error {
	members, err := job.Members()
	errs := []error{err}
	for _, p := range members {
		errs = append(errs, unlessGone(p.Signal(sig)))
	}
	// A handler, such as the one that removes git's lock, runs only after a thaw.
	if sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == syscall.SIGHUP || sig == syscall.SIGQUIT {
		errs = append(errs, job.Thaw())
	}
	return errors.Join(errs...)
}

// killAll kills what list returns until it returns nothing new. A process with
// SIGKILL pending cannot fork, so that ends the tree.
func killAll(list func() ([]Process, error)) error {
	caughtUp, err := chase(maxRounds, list, func(p Process) error { return p.Signal(syscall.SIGKILL) })
	if !caughtUp {
		return fmt.Errorf("kill the tree: it forks too fast, and %w", ErrNotEmpty)
	}
	return err
}

// stopAndKill ends even a fork bomb, which would fill each place that a kill
// frees. Main is killed outright, because its parent would see it stop.
func stopAndKill(main Process, list func() ([]Process, error)) error {
	// What fails here fails again below, and is reported there.
	_, _ = chase(maxRounds, list, func(p Process) error {
		if p == main {
			return p.Signal(syscall.SIGKILL)
		}
		return p.Signal(sigStop)
	})
	return killAll(list)
}

// stopper pauses a job that has no freezer.
type stopper struct {
	mu      sync.Mutex
	stopped bool      // or may be, in a recovered job
	already []Process // stopped by someone else, and so not ours to resume
	sent    map[Process]bool
	deadman *deadman // nil for a stop that lasts a moment
	undo    undo
}

// stop goes oldest first, so that a shell does not see its child stop.
func (s *stopper) stop(list func() ([]Process, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stopAll(list)
}

func (s *stopper) stopAll(list func() ([]Process, error)) error {
	again := s.stopped
	s.stopped = true
	if s.sent == nil {
		s.sent = make(map[Process]bool)
	}
	// The deadman learns of each process before it is stopped.
	noted := func() ([]Process, error) {
		members, err := list()
		before := len(s.sent)
		for _, p := range members {
			if s.sent[p] {
				continue
			}
			if status, _ := proc.Process(p).Status(); status.Stopped && !again {
				s.already = append(s.already, p)
			}
			s.sent[p] = true
		}
		if s.deadman != nil && len(s.sent) > before {
			ours := slices.DeleteFunc(oldestFirst(s.sent), func(p Process) bool { return slices.Contains(s.already, p) })
			s.deadman.set(&s.undo, continueCommand(ours), func() { s.stopAgain(list) })
		}
		return members, err
	}
	caughtUp, err := chase(maxRounds, noted, func(p Process) error { return p.Signal(sigStop) })
	if !caughtUp {
		return errors.New("pause the tree: it forks too fast")
	}
	return err
}

func (s *stopper) stopAgain(list func() ([]Process, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		_ = s.stopAll(list) // the first stop has reported what can fail
	}
}

// dismiss is for a tree that was resumed or has ended.
func (s *stopper) dismiss() {
	if s.deadman != nil {
		s.deadman.drop(&s.undo)
	}
}

// resume goes youngest first, for the same reason.
func (s *stopper) resume(list func() ([]Process, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped {
		return nil
	}
	members, err := list()
	// One that has left the job since it was stopped is resumed all the same.
	members = slices.AppendSeq(members, maps.Keys(s.sent))
	slices.SortFunc(members, byAge)
	for _, p := range slices.Backward(slices.Compact(members)) {
		if !slices.Contains(s.already, p) {
			err = errors.Join(err, unlessGone(p.Signal(sigContinue)))
		}
	}
	if err == nil {
		s.stopped, s.already, s.sent = false, nil, nil
		s.dismiss()
	}
	return err
}

// resumeOne is for a process that leaves the job.
func (s *stopper) resumeOne(p Process) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped || slices.Contains(s.already, p) {
		return nil
	}
	delete(s.sent, p)
	return p.Signal(sigContinue)
}
