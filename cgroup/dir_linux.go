package cgroup

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// mountRoot is where every distribution and container runtime mounts cgroups.
const mountRoot = "/sys/fs/cgroup"

// dir is the directory of a cgroup, of either version. The empty dir is none.
type dir string

func (d dir) file(name string) string { return string(d) + "/" + name }
func (d dir) child(name string) dir   { return dir(d.file(name)) }
func (d dir) parent() dir             { return dir(filepath.Dir(string(d))) }
func (d dir) name() string            { return filepath.Base(string(d)) }

// holds reports whether other is d or lies beneath it.
func (d dir) holds(other dir) bool {
	return d != "" && strings.HasPrefix(string(other)+"/", string(d)+"/")
}

// upwards yields d and its ancestors.
func (d dir) upwards() iter.Seq[dir] {
	return func(yield func(dir) bool) {
		for at := d; dir(mountRoot).holds(at) && yield(at); {
			at = at.parent()
		}
	}
}

// removed reports whether err comes from a cgroup or file that is not there.
func removed(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) }

func unlessRemoved(err error) error {
	if removed(err) {
		return nil
	}
	return err
}

func (d dir) read(name string) (string, error) {
	data, err := kernfile.Read(d.file(name))
	return strings.TrimSpace(data), err
}

// text is for files that only some kernels and controllers have.
func (d dir) text(name string) string {
	if d == "" {
		return ""
	}
	text, _ := d.read(name)
	return text
}

// number is 0 for a file that is missing or says "max".
func (d dir) number(name string) int64 { return kernfile.Number(d.text(name)) }

func (d dir) has(name string) bool { return d != "" && unix.Access(d.file(name), unix.F_OK) == nil }

func (d dir) write(name, value string) error { return kernfile.Write(d.file(name), value) }

func (d dir) addProcess(pid int) error { return d.write("cgroup.procs", strconv.Itoa(pid)) }

// ensure makes the cgroup if it is not there.
func (d dir) ensure() error {
	if err := os.Mkdir(string(d), 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// id tells a cgroup from a later one of the same name. It is 0 if there is none.
func (d dir) id() uint64 {
	var stat unix.Stat_t
	if unix.Stat(string(d), &stat) != nil {
		return 0
	}
	return stat.Ino
}

// children lists the cgroups directly beneath d.
func (d dir) children() []dir {
	// The link count spares listing the many files of a leaf.
	var stat unix.Stat_t
	if unix.Stat(string(d), &stat) != nil || stat.Nlink == 2 {
		return nil
	}
	entries, _ := os.ReadDir(string(d))
	var found []dir
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, d.child(entry.Name()))
		}
	}
	return found
}

// subtree lists d and all beneath it, children first.
func (d dir) subtree() []dir {
	var all []dir
	for _, child := range d.children() {
		all = append(all, child.subtree()...)
	}
	return append(all, d)
}

// pids lists the processes directly in d. One outside our PID namespace is 0.
func (d dir) pids() ([]int, error) {
	text, err := d.read("cgroup.procs")
	// The processes of a threaded cgroup are listed further up.
	if err != nil && !removed(err) && !errors.Is(err, unix.EOPNOTSUPP) {
		return nil, err
	}
	var pids []int
	for pid := range strings.FieldsSeq(text) {
		pids = append(pids, int(kernfile.Number(pid)))
	}
	return pids, nil
}

// remove removes d and what a job made beneath it.
func (d dir) remove() error {
	for _, each := range d.subtree() {
		if err := unix.Rmdir(string(each)); err != nil && !removed(err) {
			return &fs.PathError{Op: "remove", Path: string(each), Err: err}
		}
	}
	return nil
}

// offers reports whether a v2 cgroup has a controller.
func (d dir) offers(controller string) bool {
	return slices.Contains(strings.Fields(d.text("cgroup.controllers")), controller)
}

// enable gives the children of a v2 cgroup those of the controllers that it has.
// The library's own call also writes to every ancestor, which is not ours to do.
func (d dir) enable(controllers ...string) error {
	offered := strings.Fields(d.text("cgroup.controllers"))
	enabled := strings.Fields(d.text("cgroup.subtree_control"))
	var change []string
	for _, c := range controllers {
		if slices.Contains(offered, c) && !slices.Contains(enabled, c) {
			change = append(change, "+"+c)
		}
	}
	if len(change) == 0 {
		return nil
	}
	return d.write("cgroup.subtree_control", strings.Join(change, " "))
}
