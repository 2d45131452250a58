//go:build linux && guest

package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// A kind is one way in which a job behaves. $CODE is the status that it exits with.
type kind struct {
	name    string
	weight  int
	flags   []string
	script  string
	outcome protocol.Outcome
	status  int // of the wrapper; ownCode for $CODE
}

const (
	ownCode  = -2
	bySignal = -1

	jobsPerSession = 16
)

// Each one ends by itself in the long run, even if tollrun fails to end it.
var kinds = []kind{
	{"exit", 30, nil, `exit $CODE`, protocol.Exited, ownCode},
	{"work", 20, nil, `sleep 0.5; exit $CODE`, protocol.Exited, ownCode},
	{"signal", 5, nil, fmt.Sprintf(`kill -%d $$`, syscall.SIGUSR1), protocol.Signaled, bySignal},
	{"hog", 10, []string{"--memory", "16MiB"}, `sleep 300 & dd if=/dev/zero of=/dev/null bs=64M count=1; wait`, protocol.OOM, protocol.ExitOOM},
	{"hang", 5, []string{"--deadline", "2s"}, `sleep 300`, protocol.Deadline, protocol.ExitDeadline},
	{"deaf", 5, []string{"--deadline", "2s"}, `trap '' TERM; setsid sleep 300 & sleep 300`, protocol.Deadline, protocol.ExitDeadline},
	{"fork", 10, nil, `for i in 1 2 3 4; do (sleep 0.1 & wait) & done; wait; exit $CODE`, protocol.Exited, ownCode},
	{"leftover", 5, nil, `setsid sleep 1 & exit $CODE`, protocol.Exited, ownCode},
	{"daemon", 3, []string{"--deadline", "8s"}, `setsid sleep 300 & exit $CODE`, protocol.Deadline, ownCode},
	{"detach", 7, []string{"--detach"}, `sleep 0.5; exit $CODE`, protocol.Exited, 0},
}

// A step is one job and the harm that comes with it. The seed fixes the steps, not their timing.
type step struct {
	kind
	label                   string
	code                    int
	killWrapper, killDaemon time.Duration // after the wrapper starts; 0 for never
	visit                   *visit        // a session that begins beside it
}

func plan(seed uint64, jobs int) []step {
	random := rand.New(rand.NewPCG(seed, 0))
	var deck []kind
	for _, k := range kinds {
		deck = append(deck, slices.Repeat([]kind{k}, k.weight)...)
	}
	sometimes := func(oneIn int) time.Duration {
		if random.IntN(oneIn) > 0 {
			return 0
		}
		return 1 + time.Duration(random.Int64N(int64(4*time.Second)))
	}
	steps := make([]step, jobs)
	for i := range steps {
		if i%len(deck) == 0 {
			random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		k := deck[i%len(deck)]
		steps[i] = step{kind: k, label: fmt.Sprint(k.name, "-", i), code: random.IntN(60), killWrapper: sometimes(6)}
		if i%jobsPerSession == 0 {
			steps[i].visit = planVisit(random)
		}
		// The last daemon lives long enough for a leak to show in it.
		if i < jobs*2/3 {
			steps[i].killDaemon = sometimes(20)
		}
	}
	// Even a short plan kills one.
	steps[jobs/3].killDaemon = time.Second
	return steps
}
