package bpf

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// With this variable the test binary execs its value from a thread other than
// the first, which makes the kernel replace the thread group's leader.
const execFromThread = "TOLLRUN_TEST_EXEC_FROM_THREAD"

func init() {
	if program := os.Getenv(execFromThread); program != "" {
		runtime.LockOSThread()
		failed := make(chan error)
		go func() { failed <- syscall.Exec(program, []string{program, "from-thread"}, nil) }()
		panic(<-failed)
	}
}

// One tracer serves all cases, because loading it takes seconds under emulation.
func TestKernelTracer(t *testing.T) {
	tracer := attach(t, Open, Options{})
	for _, test := range []struct {
		name string
		run  func(*testing.T, Tracer)
	}{
		{"filter", testFilter},
		{"fields", testFields},
		{"ancestry", testAncestry},
		{"long input", testLongInput},
		{"marks", testMarks},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, tracer) })
	}
	if lost := losses(t, tracer); lost != (Losses{}) {
		t.Errorf("lost %+v", lost)
	}
	must(t, tracer.Close())
	if _, err := tracer.Read(); !errors.Is(err, os.ErrClosed) {
		t.Errorf("Read after Close: %v", err)
	}
}

func testFilter(t *testing.T, tracer Tracer) {
	dir := programs(t, "git", "git-credential-manager-core", "gitk", "legit", "tollrun", "tollrund", MarkerName, "pkill", "killall", "killall5", "pgrep")
	program, err := os.ReadFile(filepath.Join(dir, "git"))
	must(t, err)
	for name, content := range map[string]string{"real/git": string(program), "sh/git": "#!/bin/sh -e\n", "env/git": "#!/usr/bin/env sh\n"} {
		must(t, os.Mkdir(filepath.Join(dir, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	must(t, os.Symlink("real/git", filepath.Join(dir, "g")))
	self, err := os.Executable()
	must(t, err)

	runMarked(t, tracer, dir, `
		SECRET=hunter2 ./git status '' 'a b'
		./git-credential-manager-core get
		./gitk; ./legit; ./tollrund hook; ./tollrun jobs; ./tollrun hooks; ./tollrun
		./tollrun hook --adapter codex
		./tollrun-marker
		./pkill -f x; ./killall x; ./killall5; ./pgrep x
		./g link
		sh/git script
		env/git script
		(PATH=.; git found)
		`+execFromThread+`=./git `+self)

	type seen struct {
		Program Program
		Argv    []string
	}
	var got []seen
	execs, exits := drain(t, tracer)
	for _, event := range execs {
		got = append(got, seen{event.Program, event.Argv})
	}
	want := []seen{
		{Git, []string{"./git", "status", "", "a b"}},
		{Git, []string{"./git-credential-manager-core", "get"}},
		{Hook, []string{"./tollrun", "hook", "--adapter", "codex"}},
		{Marker, []string{"./tollrun-marker"}},
		{Kill, []string{"./pkill", "-f", "x"}},
		{Kill, []string{"./killall", "x"}},
		{Git, []string{"./g", "link"}},
		{Git, []string{"sh/git", "script"}},
		{Git, []string{"env/git", "script"}},
		{Git, []string{"git", "found"}},
		{Git, []string{"./git", "from-thread"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("execs (-want +got):\n%s", diff)
	}
	if len(exits) != len(want) {
		t.Errorf("%d exits for %d execs", len(exits), len(want))
	}
}

func testFields(t *testing.T, tracer Tracer) {
	dir := programs(t)
	cat, err := exec.LookPath("cat")
	must(t, err)
	must(t, os.Symlink(cat, filepath.Join(dir, "git")))
	// The package's directory is on overlayfs in the guest, and /proc is a mount.
	here, err := os.Getwd()
	must(t, err)
	here, err = filepath.EvalSymlinks(here)
	must(t, err)

	sh := startShell(t, dir, fmt.Sprintf(`for d in . / /proc/sys %q; do (cd "$d"; %s/git /proc/self/stat) >>stats; done`, here, dir))
	shellStat, err := readStat(sh.Process.Pid)
	must(t, err)
	must(t, tracer.Mark(sh.Process.Pid, testTree))
	before := time.Now()
	sh.release(t)
	must(t, sh.Wait())
	after := time.Now()

	stats, err := os.ReadFile(filepath.Join(dir, "stats"))
	must(t, err)
	execs, exits := drain(t, tracer)
	if len(execs) != 4 || len(exits) != 4 {
		t.Fatalf("%d execs and %d exits, want 4 of each", len(execs), len(exits))
	}
	for i, wantDir := range []string{dir, "/", "/proc/sys", here} {
		event, stat := execs[i], strings.Fields(strings.Split(string(stats), "\n")[i])
		got := fmt.Sprint(event.Dir, " ", event.Process.PID, event.Parent.PID, event.Process.Start, event.Tree, event.UID)
		if want := fmt.Sprint(wantDir, " ", stat[0], " ", stat[3], " ", stat[21], " ", testTree, os.Getuid()); got != want {
			t.Errorf("dir, pid, parent, start, tree, uid = %s, want %s", got, want)
		}
		if event.Parent.Start < shellStat.Starttime || event.Parent.Start > event.Process.Start || event.Cgroup == 0 {
			t.Errorf("parent's start or cgroup is wrong: %+v", event)
		}
		if event.Time.Before(before) || exits[i].Time.Before(event.Time) || exits[i].Time.After(after) || exits[i].Process != event.Process {
			t.Errorf("exec %+v and exit %+v do not lie between %v and %v", event, exits[i], before, after)
		}
	}
}

func testAncestry(t *testing.T, tracer Tracer) {
	dir := programs(t, "git")
	must(t, os.WriteFile(filepath.Join(dir, "git-subtree"), []byte("#!/bin/sh\n(./git inner; :)\n"), 0o755))
	runMarked(t, tracer, dir, "./git-subtree; ./git outer")
	execs, _ := drain(t, tracer)
	if len(execs) != 3 {
		t.Fatalf("execs: %+v", execs)
	}
	subtree, inner, outer := execs[0], execs[1], execs[2]
	if inner.Under != subtree.Process || inner.Parent == subtree.Process {
		t.Errorf("inner git is under %v with parent %v, want a grandchild of %v", inner.Under, inner.Parent, subtree.Process)
	}
	if outer.Under != (Process{}) {
		t.Errorf("outer git is under %v", outer.Under)
	}
	// Each conversion of a kernel time is a little off.
	if inner.Branched.IsZero() || inner.Branched.Sub(subtree.Branched).Abs() > outer.Branched.Sub(subtree.Branched) || !outer.Branched.After(inner.Time) {
		t.Errorf("branched at %v, %v and %v, want the first two to share theirs", subtree.Branched, inner.Branched, outer.Branched)
	}
}

func testLongInput(t *testing.T, tracer Tracer) {
	dir := programs(t, "git")
	deep := strings.Repeat("d/", 70)
	must(t, os.MkdirAll(filepath.Join(dir, deep), 0o755))
	runMarked(t, tracer, dir, fmt.Sprintf("./git log %s; cd %s; %s/git deep", strings.Repeat("x", 64<<10), deep, dir))
	execs, _ := drain(t, tracer)
	if len(execs) != 2 {
		t.Fatalf("%d execs", len(execs))
	}
	if long := execs[0]; !long.ArgvCut || !cmp.Equal(long.Argv, []string{"./git", "log"}) {
		t.Errorf("64 KiB of arguments: cut %v, %d words", long.ArgvCut, len(long.Argv))
	}
	if deep := execs[1]; deep.ArgvCut || deep.Dir != "" || deep.Argv[1] != "deep" {
		t.Errorf("deep directory: %+v", deep)
	}
}

func testMarks(t *testing.T, tracer Tracer) {
	dir := programs(t, "git")
	sh := startShell(t, dir, "./git unmarked")
	must(t, tracer.Mark(sh.Process.Pid, testTree))
	trees, err := tracer.Trees()
	must(t, err)
	if !trees[testTree] || tracer.TreeOf(sh.Process.Pid) != testTree {
		t.Errorf("the mark is not there: %v", trees)
	}
	must(t, tracer.Mark(sh.Process.Pid, 0))
	sh.release(t)
	must(t, sh.Wait())

	// The last process leaves its parent and its session, but not the tree.
	runMarked(t, tracer, dir, `(setsid sh -c './git daemon; :' &) | cat`)
	execs, _ := drain(t, tracer)
	if len(execs) != 1 || execs[0].Argv[1] != "daemon" {
		t.Errorf("execs: %+v", execs)
	}
	trees, err = tracer.Trees()
	must(t, err)
	if len(trees) != 0 {
		t.Errorf("marks outlived their processes: %v", trees)
	}
}

func TestKernelLossesAreCounted(t *testing.T) {
	spec, err := loadTracer()
	must(t, err)
	spec.Maps["marks"].MaxEntries = 2
	tracer := attach(t, func(options Options) (Tracer, error) { return open(spec, options) }, Options{BufferSize: 1})
	dir := programs(t, "git")

	const commands = 12
	runMarked(t, tracer, dir, strings.Repeat("./git "+strings.Repeat("x", os.Getpagesize()/4)+"\n", commands))
	execs, exits := drain(t, tracer)
	lost := losses(t, tracer)
	if lost.Events == 0 || lost.Marks != 0 || len(execs)+len(exits)+int(lost.Events) != 2*commands {
		t.Errorf("%d execs, %d exits and %+v for %d commands", len(execs), len(exits), lost, commands)
	}

	runMarked(t, tracer, dir, "(./git no-room; :); :")
	if lost := losses(t, tracer); lost.Marks != 1 {
		t.Errorf("a third process in a table of two: %+v", lost)
	}
}

// Nothing reads while the burst lasts, as if the daemon were not scheduled at all.
func TestBurstFitsTheDefaultBuffer(t *testing.T) {
	tracer := attach(t, Open, Options{})
	runMarked(t, tracer, programs(t, "git"), `
		burst() { i=0; while [ $i -lt 2500 ]; do ./git log --oneline -n $i origin/main; i=$((i+1)); done; }
		burst & burst; wait`)
	execs, exits := drain(t, tracer)
	if lost := losses(t, tracer); len(execs) != 5000 || len(exits) != 5000 || lost != (Losses{}) {
		t.Errorf("%d execs, %d exits, lost %+v", len(execs), len(exits), lost)
	}
}

func TestRingSize(t *testing.T) {
	page := uint32(os.Getpagesize())
	for wanted, want := range map[int]uint32{0: DefaultBufferSize, 1: page, 1 << 20: 1 << 20, 1<<20 + 1: 2 << 20, 1<<31 - 1: 1 << 30} {
		if got := ringSize(wanted); got != want {
			t.Errorf("ringSize(%d) = %d, want %d", wanted, got, want)
		}
	}
}
