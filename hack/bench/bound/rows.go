package bound

// Every bound of every benchmark. docs/performance.md has the figures and the method.
var (
	// Against an empty Go program.
	HookOrdinary    = Row{"An ordinary command", 3, Times}
	HookGit         = Row{"Ordinary git", 3, Times}
	HookFreeSlot    = Row{"A check, with a free slot", 3, Times}
	HookRewrite     = Row{"A rewrite", 3, Times}
	HookDenial      = Row{"A denial", 3, Times}
	HookAfter       = Row{"After the call", 3, Times}
	StatusLine      = Row{"`status --line`", 3, Times}
	Start           = Row{"`tollrun admission run -- true`", 10, Times}
	StartAfterQuiet = Row{"The same, after 100 ms of quiet", 24, Times} // mostly a wait in the kernel, which no faster CPU shortens
	HandOver        = Row{"tollrun", 4, Times}
	CrowdStatus     = Row{"`admission status`", 30, Times}
	CrowdOverview   = Row{"`status`", 60, Times}
	CrowdTop        = Row{"`top`, one frame", 60, Times}
	CrowdSince      = Row{"`jobs --since 1s`, which adds few of the stored", 30, Times}
	CrowdJobs       = Row{"`jobs`", 30, Times}
	CrowdHistory    = Row{"`jobs --all`, which adds the newest 1,000", 75, Times}
	CrowdJSON       = Row{"`jobs --all --json`", 100, Times}

	ShortCallCgroups = Row{"Calls that were moved to a cgroup", 0, Count}
	ShortCallRows    = Row{"Jobs that were stored", 0, Count}

	// Against parsing alone, and then against a text a tenth as long.
	Classify             = Row{"Classifying, the median", 15, Times}
	ClassifySlowest      = Row{"Classifying, the slowest", 30, Times}
	TenTimesTheCommands  = Row{"Ten times as many commands", 14, Times}
	TenTimesTheArguments = Row{"Ten times as many arguments", 14, Times}
	TenTimesTheHeredoc   = Row{"A here-document ten times as long", 14, Times}

	// Against the life of an untraced process.
	TraceOutside      = Row{"Outside any watched tree", 0.6, Percent}
	TraceFiltered     = Row{"Inside one, filtered out", 0.9, Percent}
	TraceReported     = Row{"Reported, with the reader's wake-up", 7, Percent}
	TraceWholeProcess = Row{"A whole process that is reported", 1.15, Times}

	// Of the daemon and its watchdog. A percentage is of one core.
	IdleMemory            = Row{"No session, after one session, 100 jobs and 100 denials: memory", 32, MiB}
	IdleWakeUps           = Row{"The same: wake-ups", 0, Count}
	SessionsCPU           = Row{"8 sessions with 2 helpers each, among 500 processes, with cgroups: CPU", 0.5, Percent}
	SessionsMemory        = Row{"The same: memory", 40, MiB}
	SampledSessionsCPU    = Row{"8 sessions with no cgroup: CPU", 1, Percent}
	SampledSessionsMemory = Row{"The same: memory", 40, MiB}
	TenTimesTheSessions   = Row{"80 sessions against 8, with cgroups", 10, Times}
	TenTimesTheSampled    = Row{"80 sessions against 8, with no cgroup", 10, Times}
	SleepingJobsCPU       = Row{"8 sleeping jobs with no cgroup, among 671 processes: CPU", 1, Percent}

	// With 100,000 stored jobs, and then with 1,000 waiters too.
	StartWhileListing = Row{"A start during `jobs --all --limit 0 --json`, against none", 2, Times}
	ListingMemory     = Row{"The daemon's peak memory in that time", 100, MiB}
	Report            = Row{"`tollrun report`", 1, Seconds}
	CrowdStart        = Row{"A start on another resource, against no crowd", 2, Times}
	CrowdHandOver     = Row{"A hand-over, against no crowd", 2, Times}
	CrowdMemory       = Row{"The daemon's memory", 130, MiB}

	// In the guest: against systemd-run, and against the best fixed slot count.
	StartAgainstSystemd = Row{"`tollrun admission run -- true`", 1.2, Times}
	BatchUnseen         = Row{"tollrun, no size known", 1.8, Times}
	BatchSeen           = Row{"tollrun, sizes learned", 1.25, Times}
	BatchKills          = Row{"Kills under tollrun", 0, Count}

	// The storms.
	StormFailures      = Row{"checks that did not pass, in all runs", 0, Count}
	StormRunsWithAKill = Row{"runs with a kill, of a hundred", 5, Count}
	StormExtraKills    = Row{"kills beyond those with no guard", 0, Count}
	MemoryStormUnseen  = Row{"total time against the best fixed count", 1.25, Times}
	MemoryStormSeen    = Row{"total time against the best fixed count", 1.05, Times}
	StormSlowest       = Row{"the slowest result against the best fixed count's", 2, Times}
	StormProbe         = Row{"the probe's 99th percentile against the best fixed count's", 1.5, Times}
	FitsFrozen         = Row{"jobs that were frozen for memory", 0, Count}
	FitsTotal          = Row{"total time against no guard", 1.05, Times}
	FitsUnseen         = Row{"total time against no guard", 1.5, Times}
	RunawayPeers       = Row{"peers that did not pass", 0, Count}
	RunawayUnexplained = Row{"runaways whose end was not explained", 0, Count}
	MachineKills       = Row{"kills by the kernel", 0, Count}
	CPUStormMean       = Row{"mean time to a result against no guard", 0.7, Times}
	CPUStormTotal      = Row{"total time against no guard", 1.05, Times}
)
