package proc

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// Sockets is one look at the machine's sockets. It reads the tables of a network
// namespace once, and only for processes that have a socket. The zero value is ready.
type Sockets struct{ namespaces map[string]*socketTable }

// socketTable is what /proc/PID/net tells.
type socketTable struct {
	tcp  []tcpSocket
	unix []unixSocket
}

type tcpSocket struct {
	inode            string
	port, remotePort int
	state            string
}

type unixSocket struct {
	inode, path string
	listens     bool
}

// States in /proc/net/tcp.
const (
	tcpEstablished = "01"
	tcpTimeWait    = "06"
	tcpListen      = "0A"
)

// Listeners lists the listening sockets of some processes, each port or path once, in order.
func (s *Sockets) Listeners(among []Process) []Listener {
	found, _ := s.Of(among)
	return found
}

// Of is Listeners, with the TCP ports that the processes are connected to.
func (s *Sockets) Of(among []Process) (found []Listener, remotePorts []int) {
	owners := make(map[string]Process)
	var tables []*socketTable
	for _, p := range among {
		hasSocket := false
		p.eachOpen(func(_ int, target string) {
			if inode, ok := strings.CutPrefix(target, "socket:["); ok {
				inode = strings.TrimSuffix(inode, "]")
				owners[inode], hasSocket = cmp.Or(owners[inode], p), true
			}
		})
		if !hasSocket {
			continue
		}
		if table := s.tableOf(p); table != nil && !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
	}
	for _, table := range tables {
		found = slices.Concat(found, tcpListeners(table.tcp, owners), unixListeners(table.unix, owners))
		for _, each := range table.tcp {
			if _, ours := owners[each.inode]; ours && each.state == tcpEstablished {
				remotePorts = append(remotePorts, each.remotePort)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Listener) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Port, b.Port)) })
	return slices.CompactFunc(found, func(a, b Listener) bool { return a.Port == b.Port && a.Path == b.Path }), remotePorts
}

// ListeningOn lists the processes, of those that we may look into, that listen on a TCP port of our network.
func ListeningOn(port int) (found []Process) {
	var targets []string
	for _, each := range readTCP(os.Getpid()) {
		if each.state == tcpListen && each.port == port {
			targets = append(targets, "socket:["+each.inode+"]")
		}
	}
	if len(targets) == 0 {
		return nil
	}
	rows, _ := readAll() // as many as could be read
	for _, row := range rows {
		listens := false
		row.eachOpen(func(_ int, target string) { listens = listens || slices.Contains(targets, target) })
		if listens {
			found = append(found, row.Process)
		}
	}
	return found
}

func (s *Sockets) tableOf(p Process) *socketTable {
	namespace, _ := os.Readlink(procPath(p.PID, "ns/net"))
	if table := s.namespaces[namespace]; table != nil {
		return table
	}
	table := &socketTable{tcp: readTCP(p.PID), unix: readUnix(p.PID)}
	if !p.Alive() {
		return nil // its empty tables must not stand for the namespace
	}
	if s.namespaces == nil {
		s.namespaces = make(map[string]*socketTable)
	}
	s.namespaces[namespace] = table
	return table
}

func tcpListeners(all []tcpSocket, owners map[string]Process) (found []Listener) {
	for _, each := range all {
		owner, ours := owners[each.inode]
		if !ours || each.state != tcpListen {
			continue
		}
		l, clients := Listener{Process: owner, Port: each.port}, 0
		for _, other := range all {
			_, own := owners[other.inode]
			switch {
			case other.state == tcpTimeWait:
				l.Recent = l.Recent || other.port == l.Port || other.remotePort == l.Port
			case other.state != tcpEstablished:
			case other.port == l.Port:
				clients++
			case other.remotePort == l.Port && own:
				clients--
			}
		}
		l.Connected = clients > 0
		found = append(found, l)
	}
	return found
}

// An accepted unix socket shows its listener's path.
func unixListeners(all []unixSocket, owners map[string]Process) (found []Listener) {
	for _, each := range all {
		if owner, ours := owners[each.inode]; ours && each.listens {
			accepted := func(other unixSocket) bool {
				_, own := owners[other.inode]
				return own && !other.listens && other.path == each.path
			}
			found = append(found, Listener{Process: owner, Path: each.path, Connected: slices.ContainsFunc(all, accepted)})
		}
	}
	return found
}

func readTCP(pid int) (all []tcpSocket) {
	port := func(address string) int {
		_, hex, _ := strings.Cut(address, ":")
		n, _ := strconv.ParseUint(hex, 16, 16)
		return int(n)
	}
	for _, file := range []string{"net/tcp", "net/tcp6"} {
		text, _ := readProc(pid, file) // IPv6 may be off
		for line := range strings.Lines(text) {
			if fields := strings.Fields(line); len(fields) >= 10 {
				all = append(all, tcpSocket{inode: fields[9], port: port(fields[1]), remotePort: port(fields[2]), state: fields[3]})
			}
		}
	}
	return all
}

// readUnix lists the sockets that have a name.
func readUnix(pid int) (all []unixSocket) {
	const acceptsConnections = "00010000"
	text, _ := kernfile.Read(procPath(pid, "net/unix"))
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 8 {
			all = append(all, unixSocket{inode: fields[6], path: strings.Join(fields[7:], " "), listens: fields[3] == acceptsConnections})
		}
	}
	return all
}
