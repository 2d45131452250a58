package settings

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A bound is a limit and where it was set; 0 means unset.
type bound struct {
	value int64
	from  string
}

// endless stands for protocol.NoDeadline in a bound, where it is looser than any other deadline.
const endless = math.MaxInt64

func deadlineBound(deadline time.Duration, from string) bound {
	if deadline < 0 {
		return bound{endless, from}
	}
	return bound{int64(deadline), from}
}

func tighter(a, b bound) bound {
	if b.value > 0 && (a.value <= 0 || b.value < a.value) {
		return b
	}
	return a
}

// choose gives a flag what it asks for, up to the ceiling. Without a flag, the project can only lower the default.
func choose(ceiling, usual, project, flag bound) bound {
	if flag.value > 0 {
		return tighter(ceiling, flag)
	}
	return tighter(usual, project)
}

// Limits works out the limits of a job of a resource, or of a git job if that is empty.
func (c *Settings) Limits(resource string, flags, project protocol.Limits) (l job.Limits, notices []string, err error) {
	file := c.File
	table, own := "git", config.Resource{Memory: c.Git.Memory, Deadline: c.Git.Deadline}
	defaultDeadline := config.DefaultGitDeadline
	if resource != "" {
		table, own = "admission.resources."+resource, c.Admission.Resources[resource]
		defaultDeadline = config.DefaultDeadline
	}
	var sizes [3]config.Size
	for i, text := range []string{flags.Memory, project.Memory, project.MaxGrowth} {
		if text == "" {
			continue
		}
		if sizes[i], err = config.ParseSize(display.Cut(text, job.MaxName)); err != nil {
			return l, nil, err
		}
	}

	pool := bound{c.Pool, "admission.pool in " + file}
	ceiling := tighter(pool, bound{own.Memory.Of(c.JobMemory()), table + ".memory in " + file})
	asked := bound{sizes[0].Of(c.JobMemory()), "--memory"}
	memory := choose(ceiling, ceiling, bound{sizes[1].Of(c.JobMemory()), table + ".memory in the project's or your own config"}, asked)
	if asked.value > memory.value {
		notices = append(notices, fmt.Sprintf("--memory is held to %s by %s", display.Size(memory.value), memory.from))
	}

	ceiling = deadlineBound(time.Duration(own.Deadline), table+".deadline in "+file)
	usual := ceiling
	if usual.value == 0 {
		usual = bound{int64(defaultDeadline), byDefault + ceiling.from}
	}
	asked = deadlineBound(flags.Deadline, "--deadline")
	deadline := choose(ceiling, usual, deadlineBound(project.Deadline, table+".deadline in the project's or your own config"), asked)
	if asked.value > deadline.value {
		notices = append(notices, fmt.Sprintf("--deadline is held to %s by %s", display.Duration(time.Duration(deadline.value)), deadline.from))
	}

	l = job.Limits{Memory: memory.value, MemoryFrom: memory.from}
	if deadline.value != endless {
		l.Deadline = time.Duration(deadline.value)
		l.DeadlineFrom = deadline.from
	}
	if resource != "" && strings.HasPrefix(deadline.from, byDefault) {
		l.Idle = config.DefaultIdleDeadline
	}
	cores := bound{value: int64(own.Cores)}
	l.Cores = int(choose(cores, cores, bound{value: int64(project.Cores)}, bound{value: int64(flags.Cores)}).value)
	if resource == "" {
		l.MaxGrowth = []string{c.Git.MaxGrowth.String(), sizes[2].String()}
	}
	return l, notices, nil
}

// byDefault begins the source of a deadline that nobody has set.
const byDefault = "--deadline, or "

// CallLimits are those of a session's call, whose project's limits were checked when its hook ran. The
// default deadline is for known checks: what only proved heavy may be a server, or a long computation.
func (c *Settings) CallLimits(resource string, project protocol.Limits, knownCheck bool) job.Limits {
	l, _, _ := c.Limits(resource, protocol.Limits{}, project)
	var unset bool
	l.DeadlineFrom, unset = strings.CutPrefix(l.DeadlineFrom, byDefault)
	if unset && !knownCheck {
		l.Deadline, l.Idle = 0, 0
	}
	return l
}

// PoolLimits are those of a session's job that takes no turn: the pool if one is set, and no deadline.
func (c *Settings) PoolLimits() job.Limits {
	return job.Limits{Memory: c.Pool, MemoryFrom: "admission.pool in " + c.File}
}

// MaxGrowth is how much a git job may add to a disk with that much free.
// It is 0 when it is only known as a share of a disk that could not be measured.
func MaxGrowth(l job.Limits, free int64) int64 {
	var least bound
	for _, text := range l.MaxGrowth {
		if size, err := config.ParseSize(text); err == nil {
			least = tighter(least, bound{value: size.Of(free)})
		}
	}
	return least.value
}
