package canary

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/hook"
)

// stepLimit ends a process that hangs.
const stepLimit = 30 * time.Second

// Ingress is a path by which shell text gets to run.
type Ingress struct {
	Name string
	// Command gets the text as one more argument. It is empty for an adapter.
	Command string
}

// Ingresses returns the named adapters, or else all, followed by one ingress for each NAME=COMMAND.
func Ingresses(adapters, flags []string) ([]Ingress, error) {
	for _, name := range adapters {
		if !slices.Contains(hook.Adapters(), name) {
			return nil, fmt.Errorf("--adapter must be one of %s, not %q", strings.Join(hook.Adapters(), ", "), name)
		}
	}
	var ingresses []Ingress
	taken := map[string]bool{}
	for _, name := range hook.Adapters() {
		if len(adapters) == 0 || slices.Contains(adapters, name) {
			ingresses, taken[name] = append(ingresses, Ingress{Name: name}), true
		}
	}
	for _, flag := range flags {
		name, command, _ := strings.Cut(flag, "=")
		command = strings.TrimSpace(command)
		if name == "" || command == "" {
			return nil, fmt.Errorf("--ingress takes NAME=COMMAND, not %q", flag)
		}
		if taken[name] {
			return nil, fmt.Errorf("--ingress: the name %q is taken", name)
		}
		ingresses, taken[name] = append(ingresses, Ingress{name, command}), true
	}
	return ingresses, nil
}

// A delivery is what came of handing over one text.
type delivery struct {
	hookPID    int // of an adapter's hook
	diagnostic string
	// complaint is how a shell or an ingress's command failed, if it did.
	complaint string
	err       error // the text did not get to its end
}

// deliver hands a text to an ingress.
func (r *run) deliver(ctx context.Context, ingress Ingress, text string) delivery {
	if ingress.Command != "" {
		return r.execute(ctx, "-c", ingress.Command+` "$@"`, ingress.Name, text)
	}
	return r.harness(ctx, ingress.Name, bytes.NewReader(hook.Payload(ingress.Name, text, r.Dir)), text)
}

// harness plays an adapter's harness: it runs the real hook, and then what that harness would.
func (r *run) harness(ctx context.Context, adapter string, payload io.Reader, text string) (d delivery) {
	limited, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	var reply bytes.Buffer
	cmd := exec.CommandContext(limited, r.Bin, "hook", "--adapter", adapter)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.WaitDelay = r.Dir, payload, &reply, time.Second
	if err := cmd.Start(); err != nil {
		return delivery{err: err}
	}
	_ = cmd.Wait() // the harness reads the status itself
	reading := hook.ReadReply(adapter, reply.Bytes(), cmd.ProcessState.ExitCode(), text)
	if reading.Runs {
		d = r.execute(ctx, "-c", reading.Command)
	}
	d.hookPID, d.diagnostic = cmd.Process.Pid, reading.Diagnostic
	return d
}

func (r *run) execute(ctx context.Context, args ...string) (d delivery) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	var stderr head
	cmd := exec.CommandContext(ctx, r.stage.shell, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = r.Dir, &stderr, time.Second
	err := cmd.Run()
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		d.err = fmt.Errorf("it did not end within %s", stepLimit)
	case exited:
		d.complaint = strings.TrimSpace(err.Error() + ": " + string(stderr))
	case !errors.Is(err, exec.ErrWaitDelay):
		d.err = err
	}
	return d
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	const limit = 200
	*h = append(*h, data[:min(len(data), limit-len(*h))]...)
	return len(data), nil
}

// A fault makes a hook fail for real.
type fault struct {
	name    string
	provoke func(ctx context.Context, r *run, adapter, text string) delivery
}

var faults = []fault{
	{"malformed input", func(ctx context.Context, r *run, adapter, text string) delivery {
		payload := hook.Payload(adapter, text, r.Dir)
		return r.harness(ctx, adapter, bytes.NewReader(payload[:len(payload)/2]), text)
	}},
	{"rules that cannot be loaded", func(ctx context.Context, r *run, adapter, text string) delivery {
		return r.harness(ctx, adapter, bytes.NewReader(hook.Payload(adapter, text, filepath.Join(r.stage.dir, "broken"))), text)
	}},
	{"a timeout", func(ctx context.Context, r *run, adapter, text string) delivery {
		silent, open, err := os.Pipe()
		if err != nil {
			return delivery{err: err}
		}
		defer silent.Close()
		defer open.Close()
		return r.harness(ctx, adapter, silent, text)
	}},
}
