//go:build unix

package runner

import "github.com/tollrun/tollrun/agent/internal/scheduler"

// Machine reads the machine that jobs run on.
func (r *Runner) Machine() scheduler.Machine {
	machine, _ := r.MachineReader.Read() // zero holds nobody back
	if machine.Total > 0 {
		r.available.Store(machine.Available)
	}
	return machine
}
