//go:build !linux

package proc

import "time"

// Age is how long ago the process started.
func (p Process) Age() time.Duration { return max(0, time.Since(time.UnixMicro(int64(p.Start)))) }

// OOMScoreAdj is 0: only Linux has the setting.
func (Process) OOMScoreAdj() int { return 0 }

// SetOOMScoreAdj does nothing: only Linux has the setting.
func (Process) SetOOMScoreAdj(int) error { return nil }

func readActivity() string { return "" }

func readChildren(int) ([]Status, error) { return readAll() }
