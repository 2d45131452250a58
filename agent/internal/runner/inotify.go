//go:build unix

package runner

// Inotify counts the inotify instances and watches of a job's processes.
func (r *Runner) Inotify(id string) (instances, watches int) {
	if t := r.tree(id); t != nil && t.running.Load() {
		for _, member := range t.members() {
			i, w := member.Inotify()
			instances, watches = instances+i, watches+w
		}
	}
	return instances, watches
}
