//go:build !linux

package cgroup

import "errors"

func openBackend(Options, *machine) (backend, error) {
	return nil, errors.New("only Linux has cgroups: here a job's memory is limited by sampling, and a process that detaches itself can escape")
}

func withinOwnLimits(m Memory) Memory { return m }

func readShmem() int64 { return 0 }
