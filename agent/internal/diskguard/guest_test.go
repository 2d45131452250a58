//go:build guest && linux

package diskguard

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
)

const patience = time.Minute

func run(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

const (
	tmpfs     = "mount -t tmpfs -o size=24m none disk"
	fewInodes = "mount -t tmpfs -o size=24m,nr_inodes=1500 none disk"
)

// smallDisk returns the mount point of a new file system.
func smallDisk(t *testing.T, mount string) string {
	dir := t.TempDir()
	run(t, dir, "mkdir disk; "+mount)
	t.Cleanup(func() { run(t, dir, "! mountpoint -q disk || umount -l disk") })
	return filepath.Join(dir, "disk")
}

func startJob(t *testing.T, id, dir, script string) Job {
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	main, _ := proc.Find(cmd.Process.Pid)
	var table proc.Table
	return Job{ID: id, Busy: true, Members: func() (members []proc.Process) {
		_, _ = table.Refresh()
		for _, s := range table.Family(main) {
			members = append(members, s.Process)
		}
		return members
	}}
}

// watch checks as the daemon does, until a job is found or done says so.
func watch(t *testing.T, done func() bool, jobs ...Job) []Finding {
	return watchWith(t, &Guard{}, done, jobs...)
}

func watchWith(t *testing.T, g *Guard, done func() bool, jobs ...Job) []Finding {
	for start := time.Now(); !done(); {
		found, next := g.Check(jobs, config.Size{Percent: 40})
		if len(found) > 0 {
			return found
		} else if time.Since(start) > patience {
			t.Fatal("no job was found")
		}
		time.Sleep(min(next, 250*time.Millisecond))
	}
	return nil
}

// The writers pause between writes, so that the test does not depend on the guest's speed.
const (
	pause   = `select undef, undef, undef, 0.01`
	stream  = `perl -e 'while (1) { syswrite STDOUT, "x" x 100000; ` + pause + ` }'`
	chatter = `perl -e 'open N, ">/dev/null"; $x = "x" x 1000000; while (1) { syswrite STDOUT, "line\n"; syswrite N, $x; ` + pause + ` }' >>log`
	files   = `perl -e 'while (1) { for (1..10) { open F, ">f" . $n++; print F "x" x 10000; close F } ` + pause + ` }'`
)

func TestGuestAJobThatFillsADiskIsFound(t *testing.T) {
	for _, c := range []struct{ name, mount, script string }{
		{"output", tmpfs, stream + " >out"},
		{"small files", tmpfs, files},
		{"fallocate", tmpfs, `exec 3>big; i=0; while :; do i=$((i+1)); fallocate -l ${i}M big; done`},
		{"empty files", fewInodes, `perl -e 'while (1) { open F, ">f" . $n++; select undef, undef, undef, 0.001 }'`},
		{"its own mount", "true", `unshare -m sh -c 'mount -t tmpfs -o size=24m none "$PWD"; cd "$PWD"; exec "$@" >out' sh ` + stream},
	} {
		t.Run(c.name, func(t *testing.T) {
			disk := smallDisk(t, c.mount)
			found := watch(t, func() bool { return false }, startJob(t, "peer", disk, chatter), startJob(t, "filler", disk, c.script))
			if f := found[0]; len(found) != 1 || f.ID != "filler" || f.Mount != disk || f.Free <= 0 || f.Free >= f.MinFree || f.Inodes != (c.mount == fewInodes) {
				t.Errorf("found %+v", found)
			}
		})
	}
}

// One writer is both, as beneath a wrapper whose call has no tree yet.
func TestGuestAnEarlyJobIsFoundBeforeTheMinimumAndHidesNoOther(t *testing.T) {
	var g Guard
	disk := smallDisk(t, tmpfs)
	filler := startJob(t, "filler", disk, stream+" >out")
	early := Job{ID: "early", Members: filler.Members, Busy: true, Early: true}
	never := func() bool { return false }
	found := watchWith(t, &g, never, filler, early)
	if len(found) != 1 || found[0].ID != early.ID {
		t.Fatalf("found %+v", found)
	}
	for found[0].ID == early.ID {
		found = watchWith(t, &g, never, filler, early)
	}
	if found[0].Free <= 0 {
		t.Errorf("found %+v", found)
	}
}

func TestGuestNoJobIsBlamedForAnOutsider(t *testing.T) {
	disk, other := smallDisk(t, tmpfs), smallDisk(t, "mount -t tmpfs -o size=400m none disk")
	jobs := []Job{
		startJob(t, "logs a little", disk, chatter),
		startJob(t, "writes elsewhere", disk, stream+" >"+other+"/out"),
		startJob(t, "uses temporary files", disk, `perl -e 'while (1) { open F, ">tmp"; print F "x" x 10000; `+pause+`; close F; unlink "tmp" }'`),
	}
	startJob(t, "outsider", disk, stream+" >out")
	checksWhileFull := 0
	done := func() bool {
		if s, _ := readSpace(disk); s.free < 64<<10 {
			checksWhileFull++
		}
		return checksWhileFull == 5
	}
	if found := watch(t, done, jobs...); found != nil {
		t.Errorf("found %+v", found)
	}
}

func TestGuestADiskThatWasJustMountedIsWatchedForANewJob(t *testing.T) {
	var g Guard
	old := startJob(t, "old", "/", "sleep 60")
	g.Check([]Job{old}, config.Size{})
	disk := smallDisk(t, tmpfs)
	g.Check([]Job{old, startJob(t, "new", disk, "sleep 60")}, config.Size{})
	for _, v := range g.volumes {
		if v.Point == disk {
			return
		}
	}
	t.Errorf("%s is not watched", disk)
}

// A second tmpfs stands for the drive, and an outsider for Windows, which grows the root file system's image on it.
func TestGuestAJobThatFillsAWindowsDriveIsFound(t *testing.T) {
	root, drive := smallDisk(t, "mount -t tmpfs -o size=1g none disk"), smallDisk(t, tmpfs)
	self, _ := proc.Find(os.Getpid())
	g := Guard{volumes: map[string]*volume{}}
	for _, found := range self.FileSystems() {
		if found.Point == root {
			g.addDrives([]proc.FileSystem{{Mount: proc.Mount{Device: found.Device, Point: drive}, Path: drive}})
		}
	}
	jobs := []Job{startJob(t, "peer", root, chatter), startJob(t, "filler", root, stream+" >out")}
	startJob(t, "Windows", drive, `perl -e 'open F, ">image"; while (1) { syswrite F, "x" x ((-s "`+root+`/out") - (-s F)); `+pause+` }'`)
	if found := watchWith(t, &g, func() bool { return false }, jobs...); len(found) != 1 || found[0].ID != "filler" || found[0].Mount != drive {
		t.Errorf("found %+v", found)
	}
}
