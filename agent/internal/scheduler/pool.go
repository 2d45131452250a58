package scheduler

// Backstop is the kernel's limit on a pool that the user set. It leaves the daemon room
// to act first: the kernel can kill a second job while the first one's memory is freed.
func Backstop(pool int64) int64 { return pool + pool/8 }

// setLeftInTmpfs tracks the files that finished jobs left in memory. No job can be
// ended to free them, so they are shown, and the kernel's limit makes room for them.
func (s *Scheduler) setLeftInTmpfs(bytes int64) {
	const noise = 1 << 20
	if bytes < noise {
		bytes = 0
	}
	if bytes != s.leftInTmpfs {
		s.leftInTmpfs = bytes
		s.limitPool()
	}
}

func (s *Scheduler) limitPool() {
	if s.settings.Pool == 0 {
		s.emit(LimitPool{})
		return
	}
	s.emit(LimitPool{Backstop(s.settings.Pool) + s.leftInTmpfs})
}
