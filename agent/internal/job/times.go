package job

import "time"

// A Stamp ties the wall clock to the kernel's monotonic one, which nobody can set and which stops in sleep.
type Stamp struct {
	Boot string `json:"boot"`
	// Zero is the wall time at which the monotonic clock would have read zero.
	Zero time.Time `json:"zero"`
}

// Times lists every time of the record from which a duration is taken.
func (r *Record) Times() []*time.Time {
	times := []*time.Time{&r.Created, &r.Started, &r.Deadline, &r.Ended, &r.Run.Since, &r.Run.GiveUp, &r.Run.FrozenSince}
	for i := range r.Life.Transitions {
		times = append(times, &r.Life.Transitions[i].Time)
	}
	return times
}
