package containers

import (
	"encoding/binary"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

// A finder lists the clients of one engine.
type finder struct {
	socket string
	podman bool // its command line needs no connection

	mu   sync.Mutex
	ours []uint64 // the inodes of our own connections
}

func (f *finder) dialed(conn *net.UnixConn) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { // it fails only once the connection is closed
		var info unix.Stat_t
		if unix.Fstat(int(fd), &info) == nil {
			f.mu.Lock()
			f.ours = append(f.ours, info.Ino)
			f.mu.Unlock()
		}
	})
}

// clients also returns when the look was over. Finding libraries costs a read of every descriptor.
func (f *finder) clients(libraries bool) (found []client, over time.Time) {
	connections := f.connections()
	unclaimed := slices.Clone(connections)
	connected := func(p proc.Process) (yes bool) {
		for _, inode := range p.SocketInodes() {
			yes = yes || slices.Contains(connections, inode)
			unclaimed = slices.DeleteFunc(unclaimed, func(other uint64) bool { return other == inode })
		}
		return yes
	}
	rows, _ := new(proc.Table).Refresh() // as many as could be read
	names := make(map[int]string, len(rows))
	for _, row := range rows {
		names[row.PID] = row.Name
	}
	for _, row := range slices.Backward(rows) {
		// Rootless Podman does its work in a child.
		if program := programs[row.Name]; program != library && !row.Ended && names[row.Parent] != row.Name {
			c := client{Process: row.Process, program: program, argv: row.Argv(), dir: row.Dir()}
			c.reaches = connected(row.Process) || row.Name == "podman" && f.podman && f.sameUser(row.Process)
			found = append(found, c)
		}
	}
	if !libraries {
		return found, time.Now()
	}
	for _, row := range slices.Backward(rows) {
		if len(unclaimed) > 0 && programs[row.Name] == library && connected(row.Process) {
			found = append(found, client{Process: row.Process, reaches: true})
		}
	}
	if len(unclaimed) > 0 {
		found = append(found, client{}) // somebody whom we may not look at
	}
	return found, time.Now()
}

func (f *finder) sameUser(p proc.Process) bool {
	socket, err := os.Stat(f.socket)
	if err != nil {
		return false
	}
	described, err := p.Describe()
	return err == nil && described.UID == int(socket.Sys().(*syscall.Stat_t).Uid) //nolint:forcetypeassert // always, on Linux
}

// connections lists the inodes of others' sockets that are connected to the engine. The
// engine's ends are those with the same file as the end of our own connection: a path could be forged.
func (f *finder) connections() (inodes []uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, peers := range peersByFile() {
		if slices.ContainsFunc(peers, func(inode uint64) bool { return slices.Contains(f.ours, inode) }) {
			self, _ := proc.Find(os.Getpid()) // we exist
			own := append(self.SocketInodes(), f.ours...)
			return slices.DeleteFunc(peers, func(inode uint64) bool { return slices.Contains(own, inode) })
		}
	}
	return nil
}

// peersByFile asks sock_diag(7) for the peers of all connected unix sockets, by the
// device and inode of the file that they were accepted on. It is empty if the kernel will not tell.
func peersByFile() map[uint64][]uint64 {
	const (
		established  = 1 << netlink.TCP_ESTABLISHED
		showVFS      = 2
		showPeer     = 4
		requestSize  = 24 // struct unix_diag_req
		responseSize = 16 // struct unix_diag_msg
	)
	query := make([]byte, requestSize)
	query[0] = unix.AF_UNIX
	binary.NativeEndian.PutUint32(query[4:], established)
	binary.NativeEndian.PutUint32(query[12:], showVFS|showPeer)
	request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
	request.AddRawData(query)
	responses, _ := request.Execute(unix.NETLINK_SOCK_DIAG, nl.SOCK_DIAG_BY_FAMILY)

	peers := make(map[uint64][]uint64)
	for _, response := range responses {
		attributes, _ := nl.ParseRouteAttrAsMap(response[responseSize:])
		file, peer := attributes[netlink.UNIX_DIAG_VFS].Value, attributes[netlink.UNIX_DIAG_PEER].Value
		// A peer that has closed has no inode.
		if len(file) == 8 && len(peer) == 4 && binary.NativeEndian.Uint32(peer) != 0 {
			key := binary.NativeEndian.Uint64(file)
			peers[key] = append(peers[key], uint64(binary.NativeEndian.Uint32(peer)))
		}
	}
	return peers
}

// Supported is whether the kernel names a socket's clients.
const Supported = true

// InUse reports whether somebody is connected to the container's stack, or was in the last minute.
func (c *Container) InUse() bool { return proc.HasClients(c.stackPorts()) }
