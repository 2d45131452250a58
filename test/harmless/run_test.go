//go:build linux

package harmless

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// An outcome is all that must be the same with tollrun and without.
type outcome struct {
	Calls []call
	Files map[string]string
	// Alive are the names of its processes after the last call. AliveLater are those left once its session is over.
	Alive, AliveLater []string
}

type call struct {
	Command, Output string
	Status          int
}

// A run is one copy of a workflow.
type run struct {
	outcome
	t         testing.TB
	dir, port string
	harness   *standin.Harness
	took      time.Duration
	said      string // by the hooks, to the model
}

func (r *run) work(w workflow) {
	began := time.Now()
	if w.background != "" {
		r.harness.Background(w.background).PID()
	}
	if w.interrupted != "" {
		interrupted := r.harness.Start(w.interrupted)
		poll(func() bool { return os.Remove(filepath.Join(r.dir, "started")) == nil })
		interrupted.Interrupt()
		r.record(interrupted.Wait())
	}
	for _, text := range w.calls {
		r.record(r.harness.Run(text))
	}
	r.took = time.Since(began)
	r.said += r.harness.EndTurn().Model
}

// times are the durations and clock times that tools print.
var times = regexp.MustCompile(`\b\d+(\.\d+)? ?m?s\b|\d\d:\d\d:\d\d`)

func (r *run) record(result standin.Result) {
	output := strings.NewReplacer(r.dir, "$DIR", ":"+r.port, ":$PORT").Replace(result.Output)
	r.Calls = append(r.Calls, call{Command: result.Command, Output: times.ReplaceAllString(output, "TIME"), Status: result.Code})
	r.said += result.Model
}

func (r *run) output() string {
	var all strings.Builder
	for _, each := range r.Calls {
		all.WriteString(each.Output)
	}
	return all.String()
}

// files gives each file's mode and checksum.
func (r *run) files(scratch []string) map[string]string {
	found := map[string]string{}
	project := os.DirFS(r.dir)
	testutil.Must(r.t, fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if slices.Contains(scratch, name) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		found[name], err = describeFile(project, name)
		return err
	}))
	return found
}

func describeFile(project fs.FS, name string) (string, error) {
	info, err := fs.Lstat(project, name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return info.Mode().String(), nil
	}
	file, err := project.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%s %d %x", info.Mode(), info.Size(), sum.Sum32()), err
}

// settle gives processes time to start and to exit, and returns the names of those that work in the project.
func (r *run) settle(expected []string) (names []string) {
	poll(func() bool {
		names = nil
		for _, p := range testutil.ProcessesIn(r.dir) {
			if p.PID != r.harness.PID {
				names = append(names, programName(p.Name))
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
		return slices.Equal(names, expected)
	})
	return names
}

// programName undoes the names that npm and Node give themselves.
func programName(name string) string {
	switch {
	case strings.HasPrefix(name, "npm "):
		return "npm"
	case strings.HasSuffix(name, "MainThread"):
		return "node"
	}
	return name
}

// poll gives up in silence: the comparison then shows what is different.
func poll(holds func() bool) {
	for began := time.Now(); !holds() && time.Since(began) < testutil.Patience/3; {
		time.Sleep(time.Millisecond + time.Since(began)/10)
	}
}

func (r *run) remove() {
	_ = r.harness.Close() // the test has heard of its failures
	testutil.EndProcessesIn(r.t, r.dir)
	testutil.Must(r.t, os.RemoveAll(r.dir))
}
