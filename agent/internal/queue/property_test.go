package queue

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain fixes the seed; -rapid.seed picks another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var resources = []string{"build", "test"}

// A model is what a server would believe about its queue.
type model struct {
	q       *Queue
	now     time.Time
	machine Machine
	added   int
	// cpuSeen is true once a holder may have been idle, and so have made room for more.
	cpuSeen bool
	waiting map[string]Ticket
	holding map[string]Ticket
}

func (m *model) add(t *rapid.T) {
	m.added++
	ticket := Ticket{
		ID:       fmt.Sprint(m.added),
		Resource: rapid.SampledFrom(resources).Draw(t, "resource"),
		Owner:    rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "owner"),
		Group:    rapid.SampledFrom([]string{"", "", "", "g", "h"}).Draw(t, "group"),
		Since:    m.now.Add(-rapid.SampledFrom([]time.Duration{0, 0, time.Minute}).Draw(t, "retry")),
		Size:     rapid.Int64Range(0, 12).Draw(t, "size") * gib,
		Limit:    rapid.SampledFrom([]int64{0, 0, gib}).Draw(t, "limit"),
		Urgent:   rapid.IntRange(0, 9).Draw(t, "urgent") == 9,
		First:    rapid.IntRange(0, 9).Draw(t, "first") == 9,
		Using:    rapid.SampledFrom([]int64{0, 0, 50 * mib}).Draw(t, "using"),
		Duration: rapid.SampledFrom([]time.Duration{0, time.Second, time.Hour}).Draw(t, "duration"),
		Cores:    float64(rapid.IntRange(0, 6).Draw(t, "cores")),
	}
	m.q.Add(ticket)
	m.waiting[ticket.ID] = ticket
}

func (m *model) anyID(t *rapid.T) string { return fmt.Sprint(rapid.IntRange(0, m.added).Draw(t, "id")) }

func (m *model) remove(id string) {
	m.q.Remove(id)
	delete(m.waiting, id)
	delete(m.holding, id)
}

func (m *model) admitAndCheck(t *rapid.T) {
	for _, id := range m.q.Admit(m.now, m.machine) {
		ticket, ok := m.waiting[id]
		if !ok {
			t.Fatalf("%s started, but was not waiting", id)
		}
		delete(m.waiting, id)
		m.holding[id] = ticket
	}
	for id := range m.waiting {
		if len(m.holding) == 0 && !m.q.paused && !m.q.jobs[id].suspended {
			t.Fatalf("%s waits on an empty machine", id)
		}
	}
	var holders, waiters []string
	for _, resource := range resources {
		slots := map[string]bool{}
		for _, id := range m.q.Holders(resource) {
			holders = append(holders, id)
			if group := m.holding[id].Group; group != "" {
				id = group
			}
			slots[id] = true
		}
		most := m.q.limits.Capacity[resource]
		if most == 0 {
			most = m.q.limits.Cores * maxJobsPerCore
		}
		if capacity := m.q.Capacity(resource); len(slots) > capacity || capacity > most && (!m.cpuSeen || m.q.fixed(resource)) {
			t.Fatalf("%s: %d slots taken, capacity %d, at most %d", resource, len(slots), capacity, most)
		}
		for _, w := range m.q.Waiters(resource) {
			waiters = append(waiters, w.ID)
			if w.Reason == "about to start" || slots[m.waiting[w.ID].Group] {
				t.Fatalf("%v waits for nothing", w)
			}
		}
	}
	slices.Sort(holders)
	slices.Sort(waiters)
	if !slices.Equal(holders, slices.Sorted(maps.Keys(m.holding))) || !slices.Equal(waiters, slices.Sorted(maps.Keys(m.waiting))) {
		t.Fatalf("listed holders %v and waiters %v, want %v and %v", holders, waiters, m.holding, m.waiting)
	}
}

func TestAnyEventsKeepTheQueueConsistent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{now: epoch, waiting: map[string]Ticket{}, holding: map[string]Ticket{}, q: New(Limits{
			Pool:     rapid.Int64Range(0, 20).Draw(t, "pool") * gib,
			Cores:    rapid.IntRange(1, 6).Draw(t, "cores"),
			Capacity: map[string]int{"build": rapid.IntRange(0, 4).Draw(t, "capacity")},
		})}
		t.Repeat(map[string]func(*rapid.T){
			"":         m.admitAndCheck,
			"add":      m.add,
			"add more": func(t *rapid.T) { m.add(t); m.add(t) },
			"remove":   func(t *rapid.T) { m.remove(m.anyID(t)) },
			"observe":  func(t *rapid.T) { m.q.Observe(m.anyID(t), rapid.Int64Range(0, 8).Draw(t, "anon")*gib, m.now) },
			"resize":   func(t *rapid.T) { m.q.Relearn(m.anyID(t), History{Size: rapid.Int64Range(1, 8).Draw(t, "size") * gib}) },
			"cpu": func(t *rapid.T) {
				m.cpuSeen = true
				m.q.ObserveCPU(m.anyID(t), time.Duration(rapid.IntRange(0, 1).Draw(t, "cpu"))*time.Minute, m.now)
			},
			"suspend": func(t *rapid.T) { m.q.Suspend(m.anyID(t), rapid.Bool().Draw(t, "suspended")) },
			"front":   func(t *rapid.T) { m.q.MoveToFront(m.anyID(t)) },
			"pause":   func(*rapid.T) { m.q.Pause("") },
			"resume":  func(*rapid.T) { m.q.Resume() },
			"sleep":   func(*rapid.T) { m.now = m.now.Add(20 * time.Second) },
			"machine": func(t *rapid.T) {
				m.machine = Machine{
					Available: rapid.Int64Range(0, 20).Draw(t, "available") * gib,
					Pressure:  rapid.Float64Range(0, 20).Draw(t, "pressure"),
					Outside:   rapid.Int64Range(0, 4).Draw(t, "outside") * gib,
				}
			},
		})
		m.q.Resume()
		for id := range m.waiting {
			m.q.Suspend(id, false)
		}
		m.admitAndCheck(t)
		for len(m.holding) > 0 {
			m.remove(slices.Min(slices.Collect(maps.Keys(m.holding))))
			m.admitAndCheck(t)
		}
		if len(m.q.jobs)+len(m.q.resources) > 0 {
			t.Fatalf("an empty queue keeps %d jobs and %d resources", len(m.q.jobs), len(m.q.resources))
		}
	})
}

// Small jobs overlap without end, so the pool is never free by chance.
func TestLargeJobOutlastsAnyStreamOfSmallOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := New(Limits{Pool: 16 * gib, Cores: 8})
		var running []string
		for step := range 40 {
			if step == 4 {
				q.Add(Ticket{ID: "large", Resource: "build", Owner: "a", Since: epoch, Size: rapid.Int64Range(8, 20).Draw(t, "large") * gib})
			}
			q.Add(Ticket{
				ID: fmt.Sprint(step), Since: epoch,
				Resource: rapid.SampledFrom(resources).Draw(t, "resource"),
				Owner:    rapid.SampledFrom([]string{"a", "b"}).Draw(t, "owner"),
				Size:     rapid.Int64Range(0, 4).Draw(t, "size") * gib,
			})
			if step > 3 {
				q.Remove(running[0])
				running = running[1:]
			}
			running = append(running, q.Admit(epoch, Machine{})...)
			if slices.Contains(running, "large") {
				return
			}
		}
		t.Fatalf("the large job still waits: %v", q.Waiters("build"))
	})
}
