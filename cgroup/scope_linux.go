package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/inherited"
)

// systemdTimeout bounds one exchange with systemd.
const systemdTimeout = 20 * time.Second

const (
	// daemonLeaf is the cgroup in the scope that holds the daemon.
	daemonLeaf = "agent"
	// daemonMemory is how much of that the kernel spares, if the cgroups above are spared as much.
	daemonMemory = 64 << 20
)

// scope is a transient unit whose cgroup systemd delegates to us, from the
// system manager for root and from the user's own for anyone else.
//
// Jobs live there and not beneath a service's own cgroup, because systemd before
// 254 cannot start a service again while its cgroup has limited children. A
// scope lasts until its last process ends, and systemd then removes all of it.
type scope struct {
	unit    string
	unified mount

	// A service's main process must stay in its own unit, so a child keeps the
	// scope open for it. The child ends when this pipe closes.
	placeholder *exec.Cmd
	pipe        io.Closer
}

func systemdRuns() bool {
	_, err := os.Lstat("/run/systemd/system")
	return err == nil
}

func newScope(name string, unified mount) *scope {
	return &scope{unit: "tollrun-" + name + ".scope", unified: unified}
}

// withSystemd connects straight to the manager, which needs no bus daemon. It keeps no
// connection, because the manager sends one every change of every unit.
func withSystemd(use func(context.Context, *systemd.Conn) error) error {
	socket := "/run/systemd/private"
	if uid := os.Geteuid(); uid != 0 {
		socket = "/run/user/" + strconv.Itoa(uid) + "/systemd/private"
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := dbus.Dial("unix:path="+socket, dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		return conn, conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	})
	if err != nil {
		return fmt.Errorf("reach systemd: %w", err)
	}
	defer conn.Close()
	return use(ctx, conn)
}

// acquire starts the scope, or joins it if jobs of an earlier daemon kept it alive.
func (s *scope) acquire() (base dir, err error) {
	pid, err := s.firstProcess()
	if err != nil {
		return "", err
	}
	err = withSystemd(func(ctx context.Context, conn *systemd.Conn) error {
		for {
			existed, err := s.start(ctx, conn, pid)
			if err != nil {
				return err
			}
			// One that existed may be on its way out.
			if base, err = s.join(ctx, conn, pid); err == nil || !existed || ctx.Err() != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	if err != nil {
		return "", errors.Join(fmt.Errorf("get %s: %w", s.unit, err), s.release())
	}
	return base, nil
}

// firstProcess returns the process that keeps the scope open.
func (s *scope) firstProcess() (pid int, err error) {
	// systemd before 248 sets only the first of these.
	service := os.Getenv("NOTIFY_SOCKET") != "" && os.Getppid() == 1 || os.Getenv("SYSTEMD_EXEC_PID") == strconv.Itoa(os.Getpid())
	if !service {
		return os.Getpid(), nil
	}
	_ = s.release() // an earlier placeholder was stopped with its scope
	placeholder := exec.Command("cat")
	placeholder.Env = []string{}
	if s.pipe, err = placeholder.StdinPipe(); err == nil {
		err = placeholder.Start()
	}
	if err != nil {
		return 0, fmt.Errorf("start the placeholder of %s: %w", s.unit, err)
	}
	s.placeholder = placeholder
	inherited.Withhold(placeholder.Process.Pid)
	return placeholder.Process.Pid, nil
}

func (s *scope) start(ctx context.Context, conn *systemd.Conn, pid int) (existed bool, err error) {
	done := make(chan string, 1)
	_, err = conn.StartTransientUnitContext(ctx, s.unit, "fail", []systemd.Property{
		systemd.PropDescription("Jobs of tollrun"),
		systemd.PropPids(uint32(pid)),
		// At the top, the weight counts against sessions and applications.
		systemd.PropSlice("-.slice"),
		{Name: "CPUWeight", Value: dbus.MakeVariant(cpuWeight)},
		{Name: "IOWeight", Value: dbus.MakeVariant(ioWeight)},
		{Name: "MemoryMin", Value: dbus.MakeVariant(uint64(daemonMemory))},
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, done)
	if refusal, ok := errors.AsType[dbus.Error](err); ok && refusal.Name == "org.freedesktop.systemd1.UnitExists" {
		return true, nil
	} else if err != nil {
		return false, err
	}
	select {
	case result := <-done:
		if result != "done" {
			return false, fmt.Errorf("systemd's job ended as %q", result)
		}
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// join moves that process to a leaf, so that the scope can have limited children.
func (s *scope) join(ctx context.Context, conn *systemd.Conn, pid int) (dir, error) {
	property, err := conn.GetUnitTypePropertyContext(ctx, s.unit, "Scope", "ControlGroup")
	if err != nil {
		return "", err
	}
	path, _ := property.Value.Value().(string)
	base := s.unified.locate(path)
	if base == "" {
		return "", errors.New("it has no cgroup")
	}
	if err := base.child(daemonLeaf).ensure(); err != nil {
		return "", err
	}
	if base.child(daemonLeaf).addProcess(pid) == nil {
		return base, nil
	}
	return base, conn.AttachProcessesToUnit(ctx, s.unit, "/"+daemonLeaf, []uint32{uint32(pid)})
}

// protect keeps the daemon out of swap, and systemd-oomd away from it. Each setting needs its own kernel.
func protect(base dir) {
	leaf := base.child(daemonLeaf)
	_ = leaf.write("memory.min", strconv.Itoa(daemonMemory))
	_ = leaf.write("memory.swap.max", "0")
	_ = unix.Setxattr(string(leaf), "user.oomd_avoid", []byte("1"), 0)
}

// isDaemonLeaf is true for a cgroup whose limits are the daemon's alone, and say nothing of the machine.
func (d dir) isDaemonLeaf() bool {
	return d.name() == daemonLeaf && strings.HasPrefix(d.parent().name(), "tollrun-")
}

// holds reports whether d is in the scope, and its path from there.
func (s *scope) holds(d dir) (path string, ok bool) {
	_, path, ok = strings.Cut(string(d), "/"+s.unit+"/")
	return "/" + path, ok
}

// attach has systemd move a process that we may not: a user cannot move one out
// of a login session.
func (s *scope) attach(path string, pid int) error {
	return withSystemd(func(ctx context.Context, conn *systemd.Conn) error {
		if err := conn.AttachProcessesToUnit(ctx, s.unit, path, []uint32{uint32(pid)}); err != nil {
			return fmt.Errorf("have systemd move process %d: %w", pid, err)
		}
		return nil
	})
}

func (s *scope) release() error {
	if s.placeholder == nil {
		return nil
	}
	err := s.pipe.Close()
	_ = s.placeholder.Wait() // it only had to end
	s.placeholder = nil
	return err
}
