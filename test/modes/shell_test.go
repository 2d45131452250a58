//go:build guest && linux

package modes

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "without-sockets" {
		panic(testutil.ExecWithoutSockets(os.Args[2:]))
	}
	if !testutil.InGuest() {
		fmt.Println("these tests add users and services; run them with hack/test-kernel")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// host runs a program as root, outside every container, and returns its output.
func host(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, out)
	}
	return strings.TrimSpace(string(out))
}

func write(t *testing.T, path, text string) {
	t.Helper()
	testutil.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Must(t, os.WriteFile(path, []byte(text), 0o644))
}

// read is empty for a file that is not there yet.
func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// openDir makes a directory that every user can reach and write.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "modes")
	testutil.Must(t, err)
	testutil.Must(t, os.Chmod(dir, 0o777))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// A shell stands for one user in one place, such as a login or a container. It
// lives as long as a harness would, and is the parent of all that they run.
type shell struct {
	input    io.WriteCloser
	exchange string // holds each command's input and output; the shell has it at the same path
	commands int
	ended    func() // waits for it to end
}

// startShell runs argv, which must end in a shell that reads its stdin.
func startShell(t *testing.T, exchange string, argv ...string) *shell {
	t.Helper()
	log, err := os.Create(filepath.Join(exchange, "shell.log"))
	testutil.Must(t, err)
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = exchange, log, log
	input, err := cmd.StdinPipe()
	testutil.Must(t, err)
	testutil.Must(t, cmd.Start())
	ended := sync.OnceFunc(func() { _ = cmd.Wait() }) // some tests kill it
	t.Cleanup(func() {
		input.Close()
		ended()
		if text := read(log.Name()); t.Failed() && text != "" {
			t.Logf("%s: %s", argv[0], text)
		}
	})
	return &shell{input: input, exchange: exchange, ended: ended}
}

// A command is a script that a shell runs in the background.
type command struct {
	t     *testing.T
	files string
	stdin *os.File
}

func (s *shell) start(t *testing.T, script string) *command {
	t.Helper()
	s.commands++
	c := &command{t: t, files: filepath.Join(s.exchange, strconv.Itoa(s.commands))}
	testutil.Must(t, syscall.Mkfifo(c.files+".in", 0o644))
	var err error
	c.stdin, err = os.OpenFile(c.files+".in", os.O_RDWR, 0)
	testutil.Must(t, err)
	t.Cleanup(func() { c.stdin.Close() })
	_, err = fmt.Fprintf(s.input, "{ (%s\n) <%[2]s.in >%[2]s.out 2>%[2]s.err; echo $? >%[2]s.status; } &\n", script, c.files)
	testutil.Must(t, err)
	return c
}

func (s *shell) run(t *testing.T, script string) testutil.Result {
	t.Helper()
	return s.start(t, script).wait()
}

// ok runs a script that must succeed, and returns its output.
func (s *shell) ok(t *testing.T, script string) string {
	t.Helper()
	return strings.TrimSpace(s.start(t, script).wantExit(0).Stdout)
}

// report runs a reporting command of tollrun.
func report[Report any](t *testing.T, s *shell, args string) Report {
	t.Helper()
	result := s.run(t, "tollrun "+args+" --json")
	var decoded Report
	if err := json.Unmarshal([]byte(result.Stdout), &decoded); err != nil {
		t.Fatalf("tollrun %s: %v: %+v", args, err, result)
	}
	return decoded
}

// job finds the newest job with a label, among those that the shell's user sees.
func (s *shell) job(t *testing.T, label string) (found protocol.Job) {
	t.Helper()
	for _, job := range report[[]protocol.Job](t, s, "jobs --all") {
		if job.Label == label {
			found = job
		}
	}
	return found
}

func (c *command) result() (result testutil.Result, ended bool) {
	status, ended := strings.CutSuffix(read(c.files+".status"), "\n")
	code, _ := strconv.Atoi(status)
	return testutil.Result{Stdout: read(c.files + ".out"), Stderr: read(c.files + ".err"), Code: code}, ended
}

func (c *command) wait() (result testutil.Result) {
	c.t.Helper()
	testutil.Eventually(c.t, "command "+c.files+" to end", func() (ended bool) {
		result, ended = c.result()
		return ended
	})
	return result
}

// wantExit waits for an exit status, and for words on stderr.
func (c *command) wantExit(code int, words ...string) testutil.Result {
	c.t.Helper()
	result := c.wait()
	if result.Code != code {
		c.t.Fatalf("want exit %d: %+v", code, result)
	}
	wantWords(c.t, result.Stderr, words...)
	return result
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in: %s", word, text)
		}
	}
}

// await waits until the command has printed a word, on either stream.
func (c *command) await(word string) *command {
	c.t.Helper()
	var result testutil.Result
	var ended, said bool
	defer func() {
		if !said {
			c.t.Logf("so far: %+v", result)
		}
	}()
	testutil.Eventually(c.t, fmt.Sprintf("%q from command %s", word, c.files), func() bool {
		result, ended = c.result()
		said = strings.Contains(result.Stdout+result.Stderr, word)
		if ended && !said {
			c.t.Fatalf("it ended without saying %q: %+v", word, result)
		}
		return said
	})
	return c
}

func (c *command) tell(line string) *command {
	c.t.Helper()
	_, err := fmt.Fprintln(c.stdin, line)
	testutil.Must(c.t, err)
	return c
}

// cgroupsLeft lists the cgroups of jobs, pools and splits.
func cgroupsLeft() (left []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "tollrun-") && !strings.HasSuffix(path, ".scope") {
			left = append(left, path)
		}
		return nil
	})
	return left
}

func wantNoCgroupLeft(t *testing.T) {
	t.Helper()
	defer func() {
		if left := cgroupsLeft(); len(left) > 0 {
			t.Log(left)
		}
	}()
	testutil.Eventually(t, "the jobs' cgroups to be removed", func() bool { return len(cgroupsLeft()) == 0 })
}
