//go:build !linux

package cgroup

import "errors"

func openBackend(Options, *common) (backend, error) {
	return nil, errors.New("only Linux has cgroups: here a job's memory is limited by sampling, and a process that detaches itself can escape")
}

type ownLimits struct{}

func findOwnLimits(Machine) ownLimits { return ownLimits{} }

func (ownLimits) cut(m Machine) Machine { return m }
