package scheduler

import (
	"maps"
	"time"
)

const maxExpiring = 1 << 16

// expiring is a bounded map that forgets. It needs no timer, so an idle daemon sleeps.
type expiring[Key comparable, Value comparable] struct {
	entries map[Key]expiringEntry[Value]
	sweepAt int
}

type expiringEntry[Value comparable] struct {
	value Value
	until time.Time
}

func (e *expiring[Key, Value]) get(key Key, now time.Time) (value Value, ok bool) {
	if entry := e.entries[key]; now.Before(entry.until) {
		return entry.value, true
	}
	return value, false
}

func (e *expiring[Key, Value]) put(key Key, value Value, now time.Time, lifetime time.Duration) {
	if len(e.entries) >= e.sweepAt {
		maps.DeleteFunc(e.entries, func(_ Key, entry expiringEntry[Value]) bool { return now.After(entry.until) })
		if len(e.entries) >= maxExpiring || e.entries == nil {
			e.entries = map[Key]expiringEntry[Value]{}
		}
		e.sweepAt = 2*len(e.entries) + 64
	}
	e.entries[key] = expiringEntry[Value]{value, now.Add(lifetime)}
}

func (e *expiring[Key, Value]) forget(key Key) { delete(e.entries, key) }
