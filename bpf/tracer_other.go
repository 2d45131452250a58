//go:build !linux

package bpf

// Open attaches the eBPF tracer, which exists only on Linux.
func Open(Options) (Tracer, error) {
	return nil, &unavailableError{tracer: "eBPF", needs: "Linux"}
}

// OpenConnector listens to the proc connector, which exists only on Linux.
func OpenConnector(Options) (Tracer, error) {
	return nil, &unavailableError{tracer: "the proc connector", needs: "Linux"}
}

// GuardOf reports that there is no eBPF here.
func GuardOf(Tracer) (SignalGuard, error) {
	return nil, &unavailableError{"refusing signals", "Linux", nil}
}
