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
	q     *Queue
	now   time.Time
	room  Room
	added int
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
		Urgent:   rapid.IntRange(0, 9).Draw(t, "urgent") == 9,
		First:    rapid.IntRange(0, 9).Draw(t, "first") == 9,
		Estimate: Estimate{
			Duration: rapid.SampledFrom([]time.Duration{0, time.Second, time.Hour}).Draw(t, "duration"),
			Cores:    float64(rapid.IntRange(0, 6).Draw(t, "cores")),
			Memory:   rapid.Float64Range(0, 2).Draw(t, "memory"),
		},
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
	for _, id := range admitAll(m.q, m.now, m.room) {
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
			Cores:    rapid.IntRange(1, 6).Draw(t, "cores"),
			Capacity: map[string]int{"build": rapid.IntRange(0, 4).Draw(t, "capacity")},
		})}
		t.Repeat(map[string]func(*rapid.T){
			"":         m.admitAndCheck,
			"add":      m.add,
			"add more": func(t *rapid.T) { m.add(t); m.add(t) },
			"remove":   func(t *rapid.T) { m.remove(m.anyID(t)) },
			"cpu": func(t *rapid.T) {
				m.cpuSeen = true
				m.q.Observe(m.anyID(t), rapid.Float64Range(0, 4).Draw(t, "cores"), rapid.Bool().Draw(t, "idle"))
			},
			"relearn": func(t *rapid.T) { m.q.Relearn(m.anyID(t), Estimate{Duration: time.Minute}) },
			"suspend": func(t *rapid.T) { m.q.Suspend(m.anyID(t), rapid.Bool().Draw(t, "suspended")) },
			"front":   func(t *rapid.T) { m.q.MoveToFront(m.anyID(t)) },
			"pause":   func(*rapid.T) { m.q.Pause("") },
			"resume":  func(*rapid.T) { m.q.Resume() },
			"sleep":   func(*rapid.T) { m.now = m.now.Add(20 * time.Second) },
			"load":    func(t *rapid.T) { m.room.Outside = rapid.Float64Range(0, 8).Draw(t, "outside") },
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
