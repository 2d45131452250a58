//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

// daemonConfig shortens the waits of the later scenes. The first has no config file.
const daemonConfig = `[git]
max_lazy_fetches = 10
[jobs]
grace = "1s"
`

// A stage is a private home with its own daemon.
type stage struct {
	ctx     context.Context
	root    string
	tollrun string
	env     []string
	daemon  protocol.Agent
	coders  []coder  // of this scene
	gaps    []string // what this machine or user could not enforce
	clone   gitfixture.Clone
}

func newStage(ctx context.Context, bin string) (*stage, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("", "tollrun-demo-")
	if err == nil {
		root, err = filepath.EvalSymlinks(root) // as on macOS
	}
	if err != nil {
		return nil, err
	}
	path := strings.Join([]string{bin, filepath.Join(root, "bin"), os.Getenv("PATH")}, string(filepath.ListSeparator))
	env := append(gitfixture.Env(), "HOME="+root, home.Variable+"="+filepath.Join(root, "state"), "PATH="+path, "DEMO="+self)
	// A rootless daemon gets its cgroups from the user's systemd.
	for _, name := range []string{"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "TOLLRUN_PORTABLE", "TOLLRUN_NO_SIGNAL_GUARD"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return &stage{ctx: ctx, root: root, tollrun: filepath.Join(bin, "tollrun"), env: env}, nil
}

func (s *stage) start() error {
	var err error
	if s.daemon, err = report[protocol.Agent](s, "daemon", "start"); err != nil {
		return err
	}
	s.heading("A private daemon in " + s.root)
	s.print(fmt.Sprintf("containment: %s, tracer: %s", s.daemon.Containment, s.daemon.Tracer))
	return nil
}

// configure adds to the daemon's config, in place of what an earlier call added.
func (s *stage) configure(more string) error {
	_, err := s.project("state", map[string]string{"config.toml": daemonConfig + more})
	return err
}

// close ends the daemon with its jobs and removes the home, also after an interrupt.
func (s *stage) close() error {
	s.ctx = context.Background()
	var err error
	if s.daemon.PID != 0 {
		_, err = s.run(s.command(os.TempDir(), s.tollrun, "daemon", "stop", "--force")).expect(0)
	}
	return errors.Join(err, os.RemoveAll(s.root))
}

// project writes files into a directory of the home.
func (s *stage) project(name string, files map[string]string) (dir string, err error) {
	dir = filepath.Join(s.root, name)
	err = os.MkdirAll(dir, 0o700)
	for file, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o700))
	}
	return dir, err
}

func (s *stage) command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Dir, cmd.Env = dir, s.env
	cmd.WaitDelay = time.Second // leftovers may keep the output open
	return cmd
}

// A result is how a command ended.
type result struct {
	command, output string
	code            int
	err             error // it could not be run
}

func (s *stage) run(cmd *exec.Cmd) result {
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState != nil {
		err = nil
	}
	return result{strings.Join(cmd.Args, " "), string(out), cmd.ProcessState.ExitCode(), err}
}

func (r result) expect(code int) (output string, err error) {
	if r.err == nil && r.code != code {
		r.err = fmt.Errorf("`%s` exited with %d, not %d:\n%s", r.command, r.code, code, r.output)
	}
	return r.output, r.err
}

// enter runs tollrun as a person would, and shows what it prints.
func (s *stage) enter(args ...string) error {
	s.print("$ tollrun " + strings.Join(args, " "))
	output, err := s.run(s.command(s.root, s.tollrun, args...)).expect(0)
	if err == nil {
		s.quote(output)
	}
	return err
}

func report[Report any](s *stage, args ...string) (r Report, err error) {
	output, err := s.run(s.command(s.root, s.tollrun, append(args, "--json")...)).expect(0)
	if err == nil {
		err = json.Unmarshal([]byte(output), &r)
	}
	return r, err
}

// await returns the first job that matches, once there is one.
func (s *stage) await(what string, matches func(protocol.Job) bool) (protocol.Job, error) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		jobs, err := report[[]protocol.Job](s, "jobs", "--all")
		if err != nil {
			return protocol.Job{}, err
		}
		if i := slices.IndexFunc(jobs, matches); i >= 0 {
			return jobs[i], nil
		}
	}
	return protocol.Job{}, errors.New("no job was " + what)
}

func (s *stage) heading(text string) {
	if term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" {
		text = "\x1b[1m" + text + "\x1b[m"
	}
	fmt.Println("\n" + text)
}

// print shortens the two long paths that would drown everything else.
func (s *stage) print(text string) {
	text = strings.NewReplacer(s.tollrun, "tollrun", s.root, "~").Replace(text)
	fmt.Println(strings.TrimRight("  "+text, " \n"))
}

func (s *stage) quote(output string) {
	for line := range strings.Lines(output) {
		s.print("  " + line)
	}
}
