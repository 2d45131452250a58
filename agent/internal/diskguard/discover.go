package diskguard

import (
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// remountEvery is how often the mounts of a namespace are listed again.
	remountEvery = 3 * time.Second
	// A sandbox mounts its file systems as the job starts, so a young job is looked at often.
	youngFor = 2 * time.Second
)

// discovery is when each job and each mount namespace was last looked at.
type discovery struct {
	self       proc.Process
	home       string // its mount namespace
	jobs       map[string]visits
	namespaces map[string]time.Time
}

type visits struct{ first, last time.Time }

// discover finds the file systems that we and the busy jobs have mounted.
func (g *Guard) discover(jobs []Job, now time.Time) {
	d := &g.discovery
	if d.namespaces == nil {
		d.self, _ = proc.Find(os.Getpid()) // without /proc there is nothing to find
		d.home = d.self.MountNamespace()
		d.namespaces = make(map[string]time.Time)
	}
	// The call before a new job may have mounted what this one fills.
	anyNew := slices.ContainsFunc(jobs, func(job Job) bool { return d.jobs[job.ID].first.IsZero() })
	maps.DeleteFunc(d.namespaces, func(_ string, listed time.Time) bool { return anyNew || now.Sub(listed) > remountEvery })
	g.addVolumesOf(d.self, now)
	visited := make(map[string]visits, len(jobs))
	for _, job := range jobs {
		v, known := d.jobs[job.ID]
		if !known {
			v.first = now
		}
		if !known || job.Busy && now.Sub(v.last) > min(now.Sub(v.first)/4, time.Second) {
			v.last = now
			for _, p := range job.Members() {
				g.addVolumesOf(p, now)
			}
		}
		visited[job.ID] = v
	}
	d.jobs = visited
}

func (g *Guard) addDrives(drives []proc.FileSystem) {
	for _, found := range drives {
		if g.volumes[found.Path] == nil {
			g.volumes[found.Path] = &volume{FileSystem: found, drive: &drive{}}
		}
	}
}

func (g *Guard) addVolumesOf(p proc.Process, now time.Time) {
	namespace := p.MountNamespace()
	_, listed := g.discovery.namespaces[namespace]
	if namespace == "" || listed && (namespace == g.discovery.home || p.Age() > youngFor) {
		return
	}
	g.discovery.namespaces[namespace] = now
	if p == g.discovery.self {
		g.addDrives(proc.WindowsDrives())
	}
	for _, found := range p.FileSystems() {
		if v := g.volumes[found.Device]; v == nil {
			g.volumes[found.Device] = &volume{FileSystem: found, through: p}
		} else if v.through == p || v.through != g.discovery.self && proc.ByAge(p, v.through) < 0 {
			// The oldest process is the likeliest to last.
			v.FileSystem, v.through = found, p
		}
	}
}
