//go:build unix

package crowd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Targets implements [classifier.Peers].
func (c *Crowd) Targets(search classifier.Search) []classifier.Target {
	if c.targets == nil {
		c.targets = map[string][]classifier.Target{}
	}
	key := fmt.Sprint(search.PIDs, search.PIDFile, search.Ports, search.Pgrep, search.Listed, search.NamesOnly, search.Filters, search.Tmux)
	targets, known := c.targets[key]
	if !known && len(c.workers()) > 0 && c.inTime() {
		targets = c.withOwners(c.find(search))
		c.targets[key] = targets
	}
	return targets
}

// FreePort implements [classifier.Peers].
func (*Crowd) FreePort(above int) int { return proc.FreePort(above) }

func (c *Crowd) find(search classifier.Search) (targets []classifier.Target) {
	pids := search.PIDs
	switch {
	case search.PIDFile != "":
		pids = c.pidsInFile(search.PIDFile)
	case search.Pgrep != nil:
		pids = c.pidsFrom(systemProgram("pgrep"), search.Pgrep)
	case search.Listed:
		pids = listed(search)
	case search.Tmux != nil:
		pids = c.panes(*search.Tmux)
	}
	for _, pid := range pids {
		targets = append(targets, classifier.Target{PID: pid})
	}
	for _, port := range search.Ports {
		for _, p := range proc.ListeningOn(port) {
			targets = append(targets, classifier.Target{PID: p.PID, Port: port})
		}
	}
	// The hook matches "claude", and is gone before the command starts.
	return slices.DeleteFunc(targets, func(t classifier.Target) bool { return t.PID == os.Getpid() || syscall.Kill(t.PID, 0) != nil })
}

func (c *Crowd) withOwners(targets []classifier.Target) []classifier.Target {
	if len(targets) == 0 {
		return nil
	}
	pids := make([]int, len(targets))
	for i, t := range targets {
		pids[i] = t.PID
	}
	answer := c.ask(pids)
	if answer == nil {
		return nil
	}
	for _, owner := range answer.Owners {
		for i := range targets {
			if targets[i].PID == owner.PID {
				targets[i].Relation, targets[i].What = owner.Relation, display.Text(owner.What)
			}
		}
	}
	return targets
}

// systemDirs leave PATH out: the hook runs before any permission prompt.
var systemDirs = []string{"/usr/bin", "/bin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin"}

func systemProgram(name string) string {
	for _, dir := range systemDirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// pidsFrom runs a program that only lists processes. pgrep is the judge of what pkill matches, since the two are one program.
func (c *Crowd) pidsFrom(program string, args []string) []int {
	ctx, cancel := context.WithDeadline(context.Background(), c.deadline)
	defer cancel()
	defer c.inTime()
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer reader.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout = writer
	err = cmd.Start()
	writer.Close()
	if err != nil {
		return nil
	}
	// A stuck tmux server holds the pipe open after its client is gone. Only the deadline may cut the list short: that is reported.
	_ = reader.SetReadDeadline(c.deadline)
	output, _ := io.ReadAll(reader)
	_ = cmd.Wait() // it fails when nothing matches
	return pidsIn(output)
}

func (c *Crowd) pidsInFile(path string) []int {
	file, _, err := c.Repos.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 4<<10)) // a part is better than nothing
	return pidsIn(text)
}

func pidsIn(text []byte) (pids []int) {
	for field := range strings.FieldsSeq(string(text)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func everyProcess() []proc.Status {
	rows, _ := new(proc.Table).Refresh() // with none, the command passes
	return rows
}

// listed stands in for ps and the filters after it.
func listed(search classifier.Search) (pids []int) {
	for _, row := range everyProcess() {
		line := fmt.Sprint(row.PID, " ", row.Name)
		if !search.NamesOnly {
			line = fmt.Sprint(row.PID, " ", strings.Join(row.Argv(), " "))
		}
		if !slices.ContainsFunc(search.Filters, func(f classifier.LineFilter) bool { return f.Pattern.MatchString(line) == f.Invert }) {
			pids = append(pids, row.PID)
		}
	}
	return pids
}

// panes returns a tmux server, or the first processes of some of its panes.
func (c *Crowd) panes(want classifier.TmuxPanes) []int {
	socket := want.Socket
	if want.Name != "" && socket == "" {
		socket = filepath.Join(want.TempDir, fmt.Sprint("tmux-", os.Getuid()), want.Name)
	}
	socket = resolved(socket)
	var servers []proc.Process
	for _, row := range everyProcess() {
		if strings.HasPrefix(row.Name, "tmux") {
			servers = append(servers, row.Process)
		}
	}
	for _, l := range new(proc.Sockets).Listeners(servers) {
		path := l.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(l.Process.Dir(), path)
		}
		if socket == "" || resolved(path) != socket {
			continue
		}
		if want.List == nil {
			return []int{l.Process.PID}
		}
		// Only the server knows its windows by name. A server can make its client run a
		// command, so it is asked only if another session lives in it.
		if owned := c.withOwners([]classifier.Target{{PID: l.Process.PID}}); len(owned) > 0 && owned[0].Relation == classifier.Peer {
			return c.pidsFrom(systemProgram("tmux"), slices.Concat([]string{"-S", socket, want.List[0], "-F", "#{pane_pid}"}, want.List[1:]))
		}
	}
	return nil
}

// LockHolder implements [classifier.Peers]. The holder works on that index, is older than the lock, and has it open.
// Only `git commit` holds it closed, while its hooks and the editor run.
func (c *Crowd) LockHolder(lock string) string {
	info, err := os.Stat(lock)
	if err != nil || len(c.workers()) == 0 {
		return ""
	}
	const clockSlack = time.Second
	gitDir := resolved(filepath.Dir(lock))
	for _, row := range everyProcess() {
		if row.Name != "git" || row.Ended || row.Age()+clockSlack < time.Since(info.ModTime()) {
			continue
		}
		verb := verdict.Subcommand(row.Argv())
		if dir := row.Dir(); dir == "" || verb != "commit" && !row.HoldsIndexLock() || resolved(c.Repos.Checkout(dir).GitDir) != gitDir {
			continue
		}
		if owned := c.withOwners([]classifier.Target{{PID: row.PID}}); len(owned) > 0 && owned[0].Relation != classifier.Own {
			holder := fmt.Sprintf("`git %s` (process %d)", display.Text(verb), row.PID)
			if owned[0].What != "" {
				holder += ", which is " + owned[0].What + ","
			}
			return holder
		}
	}
	return ""
}
