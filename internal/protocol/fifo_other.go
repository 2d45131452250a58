//go:build !darwin && !(unix && polledfifos)

package protocol

// Transport returns the FIFOs with deadlines that work on this system.
func (f FIFOs) Transport() Transport { return f }
