package proc

import (
	"os"
	"slices"
	"testing"
	"time"
)

const mib = 1 << 20

func TestForkedWorkersShareTheirPagesUntilTheyWrite(t *testing.T) {
	s := start(t, `exec perl -e '$| = 1; vec($x, (32 << 20) - 1, 8) = 1; $x =~ tr/\0/a/;
		for (1..3) { fork or do { print "$$\n"; sysread STDIN, $_, 1; $x =~ tr/a/b/; print "written\n"; sleep 900 } } sleep 900'`)
	members := []Process{s.Process, s.process(), s.process(), s.process()}
	time.Sleep(execWithin) // before that, a worker counts for nothing
	var meter Meter
	if r := meter.Read(members); r.Anon < 32*mib || r.Anon > 48*mib || r.Tasks != 4 {
		t.Errorf("sharing 32 MiB: %d MiB in %d tasks", r.Anon/mib, r.Tasks)
	}
	for range 3 {
		s.proceed()
		s.line()
	}
	if r := meter.Read(members); r.Anon < 4*31*mib || r.Anon > 4*38*mib {
		t.Errorf("with 32 MiB each: %d MiB", r.Anon/mib)
	}
}

// Workers come and go between the reads of one reading, as those of a multiprocessing.Pool do.
func TestSharedPagesCountOnceWhileForksGoOn(t *testing.T) {
	s := start(t, `exec perl -e '$| = 1; vec($x, (64 << 20) - 1, 8) = 1; $x =~ tr/\0/a/; print "full\n";
		while (1) { for (1..4) { fork or do { substr($x, $_ << 12, 1) = "b" for 1..300; select undef, undef, undef, 0.11; kill 9, $$ } } 1 while wait > 0 }'`)
	s.line()
	var meter Meter
	for start := time.Now(); time.Since(start) < 2*time.Second; {
		children, _ := s.Children()
		if r := meter.Read(append(children, s.Process)); r.Anon < 64*mib || r.Anon > 80*mib {
			t.Fatalf("sharing 64 MiB: %d MiB in %d tasks", r.Anon/mib, r.Tasks)
		}
	}
}

func TestAnOpenFileInMemoryCountsOnce(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "tollrun-test")
	if err != nil {
		t.Skip(err)
	}
	defer os.RemoveAll(dir)
	s := start(t, "exec 3>"+dir+"/file; head -c 8388608 /dev/zero >&3; sleep 900 & echo $!; wait")
	reader := start(t, "read go; exec 3<"+dir+"/file; echo open; read go")
	if r := new(Meter).Read([]Process{s.Process, s.process()}); r.Shmem != 8*mib || r.Anon < r.Shmem {
		t.Errorf("the writers: %+v", r)
	}
	reader.proceed()
	reader.line()
	if r := new(Meter).Read([]Process{reader.Process}); r.Shmem != 0 {
		t.Errorf("a reader: %+v", r)
	}
}

func TestNoPathLeadsThroughANetworkFileSystem(t *testing.T) {
	got := reachable(parseMounts(`1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
2 1 0:2 / /net rw - nfs4 server:/ rw
3 2 0:3 / /net/cache rw - tmpfs none rw
4 1 0:4 / /hidden rw - tmpfs none rw
5 4 0:5 / /hidden rw - fuse.sshfs server: rw
6 1 8:1 /home /again rw - ext4 /dev/sda1 rw
7 1 8:2 / /media ro - ext4 /dev/sda2 ro
8 1 0:8 / /a\040b rw - tmpfs none rw
`))
	if want := []Mount{{Device: "8:1", Point: "/"}, {Device: "0:8", Point: "/a b", InMemory: true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
