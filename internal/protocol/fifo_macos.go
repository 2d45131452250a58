//go:build darwin || (unix && polledfifos)

package protocol

// Transport returns the FIFOs with deadlines that work on this system. The
// build tag polledfifos selects the macOS way anywhere, to test it.
func (f FIFOs) Transport() Transport { return newPolledFIFOs(f) }
