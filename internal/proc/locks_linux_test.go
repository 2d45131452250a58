package proc

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"
)

func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func TestTheHolderOfALockIsFoundThoughItsTakerHasExited(t *testing.T) {
	dir := t.TempDir()
	holder := start(t, "exec 9>"+dir+"/a; flock 9; echo locked; read go")
	other := start(t, "exec 9>"+dir+"/b 8<"+dir+"; flock 9; echo locked; read go")
	holder.line()
	other.line()
	waiter := start(t, "exec flock "+dir+"/a true")
	all := []Process{holder.Process, other.Process, waiter.Process}
	soon(t, "the wait is seen", func() bool {
		return slices.Equal(LockWaits(all), []LockWait{{Waiter: waiter.Process, Holder: holder.Process}})
	})
	if !holder.HoldsLock() || waiter.HoldsLock() {
		t.Errorf("the holder holds one: %v; the waiter: %v", holder.HoldsLock(), waiter.HoldsLock())
	}
}

func TestRecordLocksBlockOnlyWhereTheyOverlap(t *testing.T) {
	waiter, _ := parseLock("2: -> POSIX  ADVISORY  WRITE 7 08:01:131 10 19")
	for line, want := range map[string]bool{
		"1: POSIX  ADVISORY  WRITE 5 08:01:131 0 EOF":  true,
		"1: OFDLCK ADVISORY  READ -1 08:01:131 19 30":  true,
		"1: POSIX  ADVISORY  WRITE 5 08:01:131 20 EOF": false,
		"1: POSIX  ADVISORY  WRITE 5 08:01:132 0 EOF":  false,
		"1: FLOCK  ADVISORY  WRITE 5 08:01:131 0 EOF":  false,
	} {
		if held, ok := parseLock(line); !ok || held.waits || !waiter.waits || held.blocks(waiter) != want {
			t.Errorf("%s: %+v, want it to block: %v", line, held, want)
		}
	}
}

func TestGitHoldsItsIndexLock(t *testing.T) {
	s := start(t, "cd "+t.TempDir()+" && git init -q . && echo ready && read go && exec git update-index --stdin")
	s.line()
	if s.HoldsIndexLock() {
		t.Error("the shell holds it")
	}
	s.proceed()
	soon(t, "git holds it", s.HoldsIndexLock)
}

func TestListenersAndTheirClients(t *testing.T) {
	self, err := Find(os.Getpid())
	tcp, tcpErr := net.Listen("tcp", "127.0.0.1:0")
	path := "@tollrun test " + strconv.Itoa(self.PID)
	unix, unixErr := net.Listen("unix", path)
	if err != nil || tcpErr != nil || unixErr != nil {
		t.Fatal(err, tcpErr, unixErr)
	}
	defer tcp.Close()
	defer unix.Close()
	port := int(netip.MustParseAddrPort(tcp.Addr().String()).Port())
	want := []Listener{{Process: self, Port: port}, {Process: self, Path: path}}
	expect := func(what string) {
		t.Helper()
		soon(t, what, func() bool { return slices.Equal(new(Sockets).Listeners([]Process{self}), want) })
	}
	connect := func(l net.Listener) {
		client, err := net.Dial(l.Addr().Network(), l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close() })
		accept(t, l)
	}
	expect("both are listed")
	if got := ListeningOn(port); !slices.Equal(got, []Process{self}) {
		t.Errorf("on port %d listen %v", port, got)
	}

	connect(tcp)
	connect(unix)
	want[1].Connected = true
	expect("its own TCP connection does not count")

	client := start(t, `exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/`+strconv.Itoa(port)+`; read go'`)
	served := accept(t, tcp)
	want[0].Connected = true
	expect("a stranger's does")
	client.proceed()
	served.Close()
	want[0].Connected, want[0].Recent = false, true
	expect("it is remembered")
}

func accept(t *testing.T, l net.Listener) net.Conn {
	conn, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}
