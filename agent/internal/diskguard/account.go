package diskguard

import "github.com/tollrun/tollrun/internal/proc"

const blockSize = 4096

// account is what one job has taken of one volume.
type account struct {
	written int64
	latest  int64 // at the last audit

	// The writer's counters at the audit before.
	writes          proc.Writes
	grown, grownAll int64
	created         int

	creates bool  // it has been seen making files here
	matched int64 // the loss at the last audit, if the job wrote about as much
}

func openAccount(w *writer, device string) *account {
	// Only this look counts: an earlier one was for another volume or another time.
	return &account{writes: w.writes, grown: w.grownBefore[device], grownAll: w.grownAll(), created: w.created[device]}
}

// chargeOpenFiles charges the growth of files that the job was seen to have open.
func (a *account) chargeOpenFiles(w *writer, device string, loss int64) int64 {
	a.latest = min(loss, w.grown[device]-a.grown)
	a.grown = w.grown[device]
	return a.latest
}

// chargeClosedFiles is for files that are closed again before a look can catch
// them. The kernel counts what a process writes, but not where to. So the job is
// charged only if it also makes files here, or if its writes match the loss twice in a row.
func (a *account) chargeClosedFiles(w *writer, v *volume, unexplained int64) {
	seen := w.grownAll() - a.grownAll
	wrote := w.writes.Disk - a.writes.Disk - seen
	most := wrote
	if v.InMemory || w.writes.Disk == 0 {
		wrote = w.writes.Bytes - a.writes.Bytes - seen
		most = wrote + (w.writes.Calls-a.writes.Calls)*blockSize
	}
	created := w.created[v.Device] - a.created
	if v.room() < v.free && created > 1 {
		most = unexplained // an empty file takes an inode and no write
	}
	a.writes, a.grownAll, a.created = w.writes, w.grownAll(), w.created[v.Device]
	a.creates = a.creates || created > 0

	matched := a.matched
	a.matched = 0
	switch {
	case a.creates && (v.inodes == 0 || v.freeInodes < v.audited.freeInodes):
		a.latest += max(0, min(most, unexplained))
	case unexplained > 0 && wrote >= unexplained*2/3 && wrote <= unexplained*9/4: // it may pass through one pipe
		a.matched = unexplained
		if matched > 0 {
			a.latest += unexplained
		}
	}
}
