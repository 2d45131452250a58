//go:build unix

package containers

import (
	"maps"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

// A judge decides whose each container of one engine is. It does no I/O of its own.
type judge struct {
	ownerOf func(proc.Process) Owner
	// served has what a client got, if it can get only one: the container of a
	// `docker run`, or the run of a test program. It then asks for no other.
	served map[proc.Process]string
	// unsure has the clients that may have been served. They cast doubt, and own nothing.
	unsure  map[proc.Process]bool
	pending map[string]*request // by container, until it starts
}

// A request is a container on its way to starting.
type request struct {
	subject subject
	// made is the look at its making. It is nil for one that a session made earlier.
	made  *look
	looks []look // at who is starting it
}

// A look is what the clients were at one time. It counts only if it was over before the
// container started: until then the true client waits for its answer, and so is among them.
type look struct {
	owner    Owner
	detaches bool
	over     time.Time
}

// newJudge takes the clients that were there before the first event.
func newJudge(ownerOf func(proc.Process) Owner, early []client) *judge {
	j := &judge{ownerOf: ownerOf, served: make(map[proc.Process]string), unsure: make(map[proc.Process]bool), pending: make(map[string]*request)}
	for _, c := range early {
		j.unsure[c.Process] = c.makesOne()
	}
	return j
}

// making records who could have made a container.
func (j *judge) making(s subject, clients []client, over time.Time) {
	// A library may hang up between two requests, so only the look during its request to start tells.
	if s.TestRun != "" {
		j.pending[s.ID] = &request{subject: s, made: &look{over: over}}
		return
	}
	asker, owner := j.decide(making, s, clients)
	if owner == (Owner{}) {
		return
	}
	r := &request{subject: s, made: &look{owner, asker.detaches(s), over}}
	if steps, _, _ := asker.asks(); steps != making {
		r.looks = append(r.looks, *r.made) // it goes on to start it
	}
	j.pending[s.ID] = r
}

// starting records who could be starting a container that a session made.
func (j *judge) starting(s subject, clients []client, over time.Time) {
	if j.pending[s.ID] == nil {
		j.pending[s.ID] = &request{subject: s}
	}
	asker, owner := j.decide(starting, s, clients)
	if s.TestRun != "" && asker.program != library {
		owner = Owner{}
	}
	j.pending[s.ID].looks = append(j.pending[s.ID].looks, look{owner, asker.detaches(s), over})
}

// started returns the look that counts for a container that started at the given time.
func (j *judge) started(id string, at time.Time) (s subject, by look) {
	r := j.pending[id]
	delete(j.pending, id)
	if r == nil || r.made != nil && !r.made.over.Before(at) {
		return subject{}, look{}
	}
	for _, l := range r.looks {
		if l.over.Before(at) {
			by = l
		}
	}
	return r.subject, by
}

// decide returns the owner, if all who could have asked are of one session.
func (j *judge) decide(what step, s subject, clients []client) (client, Owner) {
	suspects := j.suspects(what, s, clients)
	if len(suspects) == 0 {
		return client{}, Owner{}
	}
	// Of one session's clients, the newest is the likeliest.
	asker := slices.MaxFunc(suspects, func(a, b client) int { return proc.ByAge(a.Process, b.Process) })
	owner := j.ownerOf(asker.Process)
	alone := !slices.ContainsFunc(suspects, func(c client) bool {
		return c.Process != asker.Process && (owner.Session == "" || j.ownerOf(c.Process).Session != owner.Session)
	})
	switch {
	case !alone:
		for _, c := range suspects {
			j.unsure[c.Process] = c.makesOne()
		}
		return client{}, Owner{}
	case asker.makesOne() || asker.program == library && len(suspects) == 1:
		j.served[asker.Process] = asker.wants(s)
	}
	if !asker.reaches || j.unsure[asker.Process] {
		return client{}, Owner{}
	}
	return asker, owner
}

func (j *judge) suspects(what step, s subject, clients []client) (found []client) {
	for _, c := range clients {
		got, served := j.served[c.Process]
		switch {
		case served && got == c.wants(s) && c.couldAsk(what, s):
			return []client{c}
		case served, what == starting && c.makesOne():
		case c.couldAsk(what, s):
			found = append(found, c)
		}
	}
	return found
}

// wants is the key of [judge.served] that a container has for this client.
func (c client) wants(s subject) string {
	if c.program == library {
		return s.TestRun
	}
	return s.ID
}

// forgetEnded drops what is known of clients that are gone.
func (j *judge) forgetEnded(alive func(proc.Process) bool) {
	maps.DeleteFunc(j.served, func(p proc.Process, _ string) bool { return !alive(p) })
	maps.DeleteFunc(j.unsure, func(p proc.Process, _ bool) bool { return !alive(p) })
}
