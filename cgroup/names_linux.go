package cgroup

import "github.com/tollrun/tollrun/internal/proc"

// Every cgroup of ours is named by one of these. The host's name follows a
// prefix, so that daemons side by side each know their own.
const (
	jobPrefix    = proc.JobCgroupPrefix    // one job; its id comes last
	leasePrefix  = proc.LeaseCgroupPrefix  // holds one job, and its lease
	sharedPrefix = proc.SharedCgroupPrefix // servers that left a job and could not go back
	poolPrefix   = "tollrun-pool."         // all jobs together
	limitsPrefix = "tollrun-limits."       // repeats the limits of a caller's cgroup; its id comes last
	initName     = proc.InitCgroup         // the processes of a cgroup that was split
)
