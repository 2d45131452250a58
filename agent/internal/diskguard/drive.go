package diskguard

import "time"

// A drive is a Windows drive under WSL. Another machine answers for it, and may not.
type drive struct {
	reading chan space // of the read that is under way, if any
	last    space
}

// read waits only a moment for a fresh reading. Otherwise it returns the last one.
func (d *drive) read(path string) space {
	const patience = 5 * time.Millisecond
	wait := time.Duration(0)
	if d.reading == nil {
		reading := make(chan space, 1)
		go func() {
			s, _ := readSpace(path)
			reading <- space{size: s.size, free: s.free} // its count of inodes is made up
		}()
		d.reading, wait = reading, patience
	}
	for start := time.Now(); len(d.reading) == 0 && time.Since(start) < wait; {
		time.Sleep(patience / 20)
	}
	if len(d.reading) > 0 {
		d.last, d.reading = <-d.reading, nil
	}
	return d.last
}
