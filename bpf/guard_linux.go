package bpf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

type signalGuard struct {
	objects signalsObjects
	link    link.Link
	reader  *ringbuf.Reader
	members map[Tree]Member
}

const guardName = "refusing signals"

// GuardOf returns the guard that goes by a tracer's marks, or says why there is none.
func GuardOf(tracer Tracer) (SignalGuard, error) {
	kernel, ok := tracer.(*kernelTracer)
	switch {
	case ok && kernel.guard != nil:
		return kernel.guard, nil
	case ok && kernel.noGuard != nil:
		return nil, kernel.noGuard
	}
	return nil, &unavailableError{guardName, "the eBPF tracer", nil}
}

func openGuard(marks *ebpf.Map, types *btf.Cache) (*signalGuard, error) {
	g := &signalGuard{members: map[Tree]Member{}}
	if err := g.attach(marks, types); err != nil {
		g.close()
		return nil, &unavailableError{guardName, "a kernel that lets eBPF programs change what security_task_kill returns", err}
	}
	return g, nil
}

func (g *signalGuard) attach(marks *ebpf.Map, types *btf.Cache) error {
	spec, err := loadSignals()
	if err != nil {
		return err
	}
	if err := load(spec, &g.objects, types, map[string]*ebpf.Map{"marks": marks}); err != nil {
		return err
	}
	if g.reader, err = ringbuf.NewReader(g.objects.Crossings); err != nil {
		return err
	}
	if g.link, err = link.AttachTracing(link.TracingOptions{Program: g.objects.OnKill}); err != nil {
		return err
	}
	return g.probe()
}

// probe shows that the program runs: a kernel may have inlined the function that it is attached to.
func (g *signalGuard) probe() error {
	if err := g.objects.Probing.Set(uint32(os.Getpid())); err != nil {
		return err
	}
	refusal := unix.Kill(os.Getpid(), 0)
	if !errors.Is(refusal, unix.EPERM) {
		return errors.New("a test signal was not refused")
	}
	return g.objects.Probing.Set(uint32(0))
}

func (g *signalGuard) Set(members map[Tree]Member) error {
	var errs []error
	for tree := range g.members {
		if _, stays := members[tree]; !stays {
			errs = append(errs, g.objects.Members.Delete(uint64(tree)))
			delete(g.members, tree)
		}
	}
	for tree, m := range members {
		if g.members[tree] == m {
			continue
		}
		err := g.objects.Members.Put(uint64(tree), signalsMember{
			Session: uint64(m.Session), Outer: uint64(m.Outer), Harness: uint32(m.Harness),
			AllowedFrom: monotonic(m.Allowed.From), AllowedUntil: monotonic(m.Allowed.Until),
		})
		if errs = append(errs, err); err == nil {
			g.members[tree] = m
		}
	}
	return errors.Join(errs...)
}

// monotonic is what the kernel's clock read at a time, or 0 for the zero time.
func monotonic(t time.Time) uint64 {
	if t.IsZero() {
		return 0
	}
	return uint64(t.Sub(wallTime(unix.CLOCK_MONOTONIC, 0)))
}

func (g *signalGuard) Read() (Crossing, error) {
	record, err := g.reader.Read()
	if err != nil {
		return Crossing{}, err
	}
	var raw signalsCrossing
	if _, err := binary.Decode(record.RawSample, binary.NativeEndian, &raw); err != nil {
		return Crossing{}, fmt.Errorf("record of a signal: %w", err)
	}
	return Crossing{
		From: Tree(raw.From), To: Tree(raw.To), Signal: syscall.Signal(raw.Signal), Allowed: raw.Allowed != 0,
		Sender: int(raw.Sender), Target: Process{int(raw.Target), raw.TargetStart / nanosecondsPerTick},
		SenderName: unix.ByteSliceToString(raw.SenderName[:]), TargetName: unix.ByteSliceToString(raw.TargetName[:]),
	}, nil
}

func (g *signalGuard) Reported() (count uint64) {
	_ = g.objects.Reported.Get(&count) // it fails only after Close
	return count
}

func (g *signalGuard) close() error {
	var errs []error
	if g.link != nil {
		errs = append(errs, g.link.Close())
	}
	if g.reader != nil {
		errs = append(errs, g.reader.Close())
	}
	return errors.Join(append(errs, g.objects.Close())...)
}
