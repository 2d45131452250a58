package tracing

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestAStuckSubscriberDelaysNoOtherAndKnowsWhatItLost(t *testing.T) {
	tracer := Open(Options{Config: config.Default, Portable: true, Log: slog.New(slog.DiscardHandler)})
	release, received := make(chan struct{}), make(chan struct{})
	seen := 0
	stuck := tracer.Subscribe(Subscriber{Event: func(Event) {
		<-release
		seen++
	}})
	other := tracer.Subscribe(Subscriber{Event: func(Event) { received <- struct{}{} }})
	tracer.Start()

	const events = 20
	for range events {
		tracer.publish(bpf.Event{Program: bpf.Hook, Argv: []string{strings.Repeat("x", maxQueuedBytes/10)}})
		<-received
	}
	close(release)
	testutil.Must(t, stuck.Await(func() {}))
	losses, err := stuck.Losses()
	if err != nil || losses.Events == 0 || seen+int(losses.Events) != events {
		t.Errorf("of %d events it saw %d and lost %d: %v", events, seen, losses.Events, err)
	}
	stuck.Close()
	other.Close()
	testutil.Must(t, tracer.Close())
}
