//go:build unix

package standin

import (
	"encoding/json"
	"errors"
	"io"
	"sync"
)

// ErrGone is the end of whatever was under way when the harness exited or was killed.
var ErrGone = errors.New("the stand-in harness is gone")

// A link carries requests to the process, and its events back to whoever asked.
type link struct {
	gone chan struct{}

	mu       sync.Mutex
	requests io.WriteCloser
	last     int
	askers   map[int]chan event
}

// connect returns the process's first event with the link.
func connect(requests io.WriteCloser, events io.ReadCloser) (*link, event, error) {
	l := &link{gone: make(chan struct{}), requests: requests, askers: map[int]chan event{0: make(chan event, 1)}}
	first := l.askers[0]
	go l.readLoop(events)
	hello, err := l.next(first)
	return l, hello, err
}

func (l *link) readLoop(events io.ReadCloser) {
	defer close(l.gone)
	defer events.Close()
	for decoder := json.NewDecoder(events); ; {
		var e event
		if decoder.Decode(&e) != nil {
			return
		}
		l.mu.Lock()
		asker := l.askers[e.ID]
		l.mu.Unlock()
		asker <- e
	}
}

// send returns the request's ID, and where its events will arrive.
func (l *link) send(r request) (int, <-chan event) {
	events := make(chan event, 2)
	l.mu.Lock()
	l.last++
	r.ID = l.last
	l.askers[r.ID] = events
	l.mu.Unlock()
	// One write for each request keeps them whole. If it fails, next reports that the process is gone.
	_ = json.NewEncoder(l.requests).Encode(r)
	return r.ID, events
}

func (l *link) next(events <-chan event) (e event, err error) {
	select {
	case e = <-events:
	case <-l.gone:
		if len(events) == 0 {
			return e, ErrGone
		}
		e = <-events
	}
	if e.Error != "" {
		err = errors.New(e.Error)
	}
	return e, err
}

func (l *link) ask(r request) (event, error) {
	_, events := l.send(r)
	return l.next(events)
}
