//go:build unix

package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// marker is the argument that makes a program the stand-in.
const marker = "stand-in-harness"

// outputLimit is how much of the end of a child's output is reported.
const outputLimit = 64 << 10

// In init, so that no test needs a TestMain for it.
func init() {
	if len(os.Args) != 3 || os.Args[1] != marker {
		return
	}
	if err := serve(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "stand-in:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A request asks for one thing. Each gets one event with its ID, and a Spawn that is not timed a second one at the exit.
type request struct {
	ID     int
	Spawn  *spawn         `json:",omitempty"`
	Hold   int            `json:",omitempty"` // MiB
	Child  int            `json:",omitempty"` // the ID of a Spawn: report its output, after any Signal
	Signal syscall.Signal `json:",omitempty"`
}

type spawn struct {
	Argv, Vars []string
	Dir        string
	Input      string // a hook's payload
	InputFile  string // as Input, for a child that is timed: nothing else runs here until it has exited
	Server     bool   // its stdin stays open for as long as the harness lives
	Session    bool   // it leads a session and a process group
}

type event struct {
	ID     int
	PID    int           `json:",omitempty"`
	Dir    string        `json:",omitempty"` // of the output files, in the first event
	Code   int           `json:",omitempty"`
	Output string        `json:",omitempty"`
	Took   time.Duration `json:",omitempty"`
	Error  string        `json:",omitempty"`
}

type process struct {
	dir string

	mu      sync.Mutex
	events  *json.Encoder
	running map[int]*exec.Cmd
}

// serve answers requests on stdin until it is closed.
func serve(outputDir string) error {
	dir, err := os.MkdirTemp(outputDir, "stand-in")
	if err != nil {
		return err
	}
	p := &process{dir: dir, events: json.NewEncoder(os.Stdout), running: map[int]*exec.Cmd{}}
	p.send(event{PID: os.Getpid(), Dir: dir}, nil)
	for requests := json.NewDecoder(os.Stdin); ; {
		var r request
		if requests.Decode(&r) != nil {
			return nil
		}
		switch {
		case r.Spawn != nil:
			go p.run(r.ID, *r.Spawn)
		case r.Hold > 0:
			p.send(event{ID: r.ID}, hold(r.Hold))
		default:
			p.signal(r.Child, r.Signal)
			p.send(event{ID: r.ID, Output: p.output(r.Child)}, nil)
		}
	}
}

func (p *process) send(e event, err error) {
	if err != nil {
		e.Error = err.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.events.Encode(e) // a driver that is gone has closed stdin too
}

func (p *process) run(id int, s spawn) {
	cmd := exec.Command(s.Argv[0], s.Argv[1:]...)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), s.Vars...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: s.Session}
	files, err := p.redirect(id, cmd, s)
	began := time.Now()
	if err == nil {
		err = cmd.Start()
	}
	for _, file := range files {
		defer file.Close()
	}
	if err != nil {
		p.send(event{ID: id}, err)
		return
	}
	if s.InputFile == "" {
		p.mu.Lock()
		p.running[id] = cmd
		p.mu.Unlock()
		p.send(event{ID: id, PID: cmd.Process.Pid}, nil)
	}
	_ = cmd.Wait() // the status is reported
	took := time.Since(began)
	p.mu.Lock()
	delete(p.running, id)
	p.mu.Unlock()
	code := cmd.ProcessState.ExitCode()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		code = 128 + int(status.Signal())
	}
	output := p.output(id)
	if hook, ok := cmd.Stdout.(*strings.Builder); ok {
		output = hook.String()
	}
	p.send(event{ID: id, Code: code, Output: output, Took: took}, nil)
}

// redirect returns the files that it opened, also with an error.
func (p *process) redirect(id int, cmd *exec.Cmd, s spawn) ([]*os.File, error) {
	if s.Input != "" {
		// A hook answers through a pipe, so it works on a full disk.
		reply := new(strings.Builder)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(s.Input), reply, reply
		return nil, nil
	}
	output, err := os.Create(p.outputPath(id))
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = output, output
	if s.Server {
		_, err = cmd.StdinPipe()
		return []*os.File{output}, err
	}
	input, err := os.Open(cmp.Or(s.InputFile, os.DevNull))
	cmd.Stdin = input
	return []*os.File{output, input}, err
}

func (p *process) signal(id int, signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Either fails only if the child has just ended.
	switch cmd := p.running[id]; {
	case cmd == nil || signal == 0:
	case cmd.SysProcAttr.Setsid:
		_ = syscall.Kill(-cmd.Process.Pid, signal)
	default:
		_ = cmd.Process.Signal(signal)
	}
}

func (p *process) outputPath(id int) string { return filepath.Join(p.dir, strconv.Itoa(id)+".output") }

func (p *process) output(id int) string {
	file, err := os.Open(p.outputPath(id))
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-outputLimit, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(io.LimitReader(file, outputLimit))
	return string(text)
}

func hold(mebibytes int) error {
	memory, err := syscall.Mmap(-1, 0, mebibytes<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return err
}
