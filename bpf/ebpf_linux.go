package bpf

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime/debug"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

type kernelTracer struct {
	objects tracerObjects
	links   []link.Link
	reader  *ringbuf.Reader
	record  ringbuf.Record
	guard   *signalGuard
	noGuard error // why there is none
}

// Open attaches the eBPF tracer. It needs Linux 5.11 or later with BTF, and
// CAP_BPF and CAP_PERFMON.
func Open(options Options) (Tracer, error) {
	spec, err := loadTracer()
	if err != nil {
		return nil, err
	}
	return open(spec, options)
}

func open(spec *ebpf.CollectionSpec, options Options) (Tracer, error) {
	t := &kernelTracer{}
	err := t.attach(spec, options)
	if err == nil {
		// The kernel's BTF, several megabytes, was needed only for loading.
		debug.FreeOSMemory()
		return t, nil
	}
	t.Close()
	if errors.Is(err, unix.EPERM) {
		return nil, &unavailableError{"eBPF", "root, or CAP_BPF and CAP_PERFMON", unix.EPERM}
	}
	return nil, &unavailableError{"eBPF", "Linux 5.11 or later with BTF", err}
}

func (t *kernelTracer) attach(spec *ebpf.CollectionSpec, options Options) error {
	// Most daemons are unprivileged. Tell them before parsing the kernel's BTF.
	probe, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.RingBuf, MaxEntries: ringSize(1)})
	if err != nil {
		return err
	}
	probe.Close()

	spec.Maps["events"].MaxEntries = ringSize(options.BufferSize)
	if err := spec.Variables["host_wide"].Set(options.HostWide); err != nil {
		return err
	}
	types := btf.NewCache()
	if err := load(spec, &t.objects, types, nil); err != nil {
		return err
	}
	if t.reader, err = ringbuf.NewReader(t.objects.Events); err != nil {
		return err
	}

	// Exit comes first, so that no mark is made that would never be removed.
	for _, tracepoint := range []link.RawTracepointOptions{
		{Name: "sched_process_exit", Program: t.objects.OnExit},
		{Name: "sched_process_fork", Program: t.objects.OnFork},
		{Name: "sched_process_exec", Program: t.objects.OnExec},
	} {
		attached, err := link.AttachRawTracepoint(tracepoint)
		if err != nil {
			return fmt.Errorf("attach to %s: %w", tracepoint.Name, err)
		}
		t.links = append(t.links, attached)
	}
	if options.GuardSignals {
		t.guard, t.noGuard = openGuard(t.objects.Marks, types)
	}
	return nil
}

// load loads programs that see pids as we do. They use the shared maps in place of their own.
func load[Objects tracerObjects | signalsObjects](spec *ebpf.CollectionSpec, objects *Objects, types *btf.Cache, shared map[string]*ebpf.Map) error {
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		return fmt.Errorf("stat /proc/self/ns/pid: %w", err)
	}
	if err := spec.Variables["pid_namespace"].Set(uint32(namespace.Ino)); err != nil {
		return err
	}
	// Naming the types keeps the loader from reading every module's as well.
	kernel, err := types.Kernel()
	if err != nil {
		return err
	}
	return spec.LoadAndAssign(objects, &ebpf.CollectionOptions{Programs: ebpf.ProgramOptions{KernelTypes: kernel}, Cache: types, MapReplacements: shared})
}

// ringSize rounds up to a power of two of at least a page.
func ringSize(wanted int) uint32 {
	if wanted <= 0 {
		return DefaultBufferSize
	}
	return 1 << bits.Len(uint(min(max(wanted, os.Getpagesize()), 1<<30)-1))
}

func (t *kernelTracer) Read() (Event, error) {
	err := t.reader.ReadInto(&t.record)
	if errors.Is(err, ringbuf.ErrFlushed) {
		return Event{}, ErrFlushed
	}
	if err != nil {
		return Event{}, err
	}
	return decode(t.record.RawSample)
}

func (t *kernelTracer) Flush() error { return t.reader.Flush() }

func (t *kernelTracer) Mark(pid int, tree Tree) error {
	key := uint32(pid)
	if tree == 0 {
		if err := t.objects.Marks.Delete(key); !errors.Is(err, ebpf.ErrKeyNotExist) {
			return err
		}
		return nil
	}
	var mark tracerMark
	if err := t.objects.Marks.Lookup(key, &mark); err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
		return err
	}
	mark.Tree, mark.Branched = uint64(tree), 0
	return t.objects.Marks.Put(key, mark)
}

func (t *kernelTracer) TreeOf(pid int) Tree {
	var mark tracerMark
	if t.objects.Marks.Lookup(uint32(pid), &mark) != nil {
		return 0
	}
	return Tree(mark.Tree)
}

func (t *kernelTracer) Trees() (map[Tree]bool, error) {
	trees := map[Tree]bool{}
	// A process can fork and exit behind the cursor, so look twice.
	for range 2 {
		var cursor ebpf.MapBatchCursor
		pids, marks := make([]uint32, 512), make([]tracerMark, 512)
		for {
			n, err := t.objects.Marks.BatchLookup(&cursor, pids, marks, nil)
			for _, mark := range marks[:n] {
				trees[Tree(mark.Tree)] = true
			}
			if errors.Is(err, ebpf.ErrKeyNotExist) {
				break
			}
			if err != nil {
				return nil, err
			}
		}
	}
	delete(trees, 0)
	return trees, nil
}

func (t *kernelTracer) Losses() (Losses, error) {
	var losses Losses
	err := errors.Join(
		t.objects.Losses.Lookup(uint32(tracerLossLOST_EVENTS), &losses.Events),
		t.objects.Losses.Lookup(uint32(tracerLossLOST_MARKS), &losses.Marks),
	)
	if err != nil {
		return Losses{}, err
	}
	// A preemptible kernel skips a program that is already running on that CPU.
	for program, count := range map[*ebpf.Program]*uint64{t.objects.OnExec: &losses.Events, t.objects.OnFork: &losses.Marks} {
		stats, err := program.Stats()
		if err != nil {
			return Losses{}, err
		}
		*count += stats.RecursionMisses
	}
	return losses, nil
}

func (t *kernelTracer) Close() error {
	var errs []error
	for _, attached := range t.links {
		errs = append(errs, attached.Close())
	}
	if t.guard != nil {
		errs = append(errs, t.guard.close())
	}
	if t.reader != nil {
		errs = append(errs, t.reader.Close())
	}
	return errors.Join(append(errs, t.objects.Close())...)
}
