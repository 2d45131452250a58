//go:build unix

package wrapper

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/joblog"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
)

// Helper runs one of the wrapper's own helper processes, if args name one.
func Helper(args []string) (status int, ok bool) {
	switch {
	case len(args) >= 4 && args[0] == heldEntry:
		return held(args[1], args[2], args[3:]), true
	case len(args) == 2 && args[0] == logEntry:
		joblog.Copy(os.Stdout, args[1], os.Stdin)
		return 0, true
	}
	return 0, false
}

type wrapper struct {
	Options
	program string
	client  client.Client
	child   *child
	// named is set once a detached wrapper has given its job's id.
	named bool
}

// Run returns the exit status, unless the command died of a signal that the wrapper then dies of too.
func Run(options Options) int {
	program, status := findProgram(options.Command[0])
	if status != 0 {
		return status
	}
	if options.Detach && options.Log == "" {
		return detach(len(options.Command))
	}
	w := &wrapper{Options: options, program: program}
	var fault error
	w.client, fault = client.New()
	if w.Mailbox != "" {
		w.client.Home.Mailbox = w.Mailbox
	}
	var err error
	if w.child, err = startHeld(program, w.Command, w.output()); err != nil {
		return w.become(err)
	}
	if fault != nil {
		return w.runUnmanaged(fault)
	}
	restoreDefaults()
	return w.runAsJob()
}

func (w *wrapper) runAsJob() int {
	submission := w.submission()
	link := newLink(w.client, submission)
	go link.run()
	for {
		select {
		case exit := <-w.child.exited: // someone killed it before it was released
			return leave(exit)
		case message := <-link.messages:
			if message.err != nil {
				return w.notAdmitted(message.err)
			}
			sayAll(message.Notices)
			w.name(message.Job)
			switch message.Event {
			case protocol.EventAdmitted:
				return w.runAdmitted(link, message.Job)
			case protocol.EventNested:
				return leave(w.child.run(release{held: w.Resource != ""}, nil))
			case protocol.EventStopping, protocol.EventReturn:
				w.child.discard()
				return stopped(message.Reply)
			}
		}
	}
}

func (w *wrapper) notAdmitted(fault error) int {
	// A daemon that comes back to life would end this child, as a waiter's whose wrapper has left.
	w.child.discard()
	if errors.Is(fault, errWaitOver) {
		say("the command did not run: its wait is over, and the daemon does not answer. Run `tollrun doctor`")
		return protocol.ExitGaveUp
	}
	var err error
	if w.child, err = startHeld(w.program, w.Command, w.output()); err != nil {
		return w.become(fault)
	}
	return w.runUnmanaged(fault)
}

// become runs the command in this very process, when no other can be started.
func (w *wrapper) become(fault error) int {
	w.recordFault(fault)
	w.name(nil)
	return execute(w.program, w.Command, os.Environ())
}

func (w *wrapper) runUnmanaged(fault error) int {
	w.recordFault(fault)
	w.name(nil)
	return leave(w.child.run(release{}, nil))
}

func (w *wrapper) recordFault(fault error) {
	say(fmt.Sprintf("running this command unmanaged, with no queue, memory limit or deadline: %v", fault))
	if w.client.Home.State != "" {
		dir, _ := os.Getwd()
		// In a sandbox or on a full disk the line above is the only record there can be.
		_ = spool.Append(w.client.Home, protocol.Record{
			Kind: protocol.RecordFault, Call: w.Call, Dir: dir, Command: w.label(), Reason: fault.Error(),
		})
	}
}

// runAdmitted releases the command and returns when both it and the daemon have had their say.
func (w *wrapper) runAdmitted(link *link, job *protocol.Job) int {
	verdict := make(chan message, 1)
	go func() { verdict <- link.verdict() }()
	how := release{held: w.Resource != "", tracked: job.Containment == "process-group"}
	if job.Cores < runtime.NumCPU() { // more would be no limit
		how.cores = job.Cores
	}
	exit := w.child.run(how, link.report)

	last := <-verdict
	sayAll(last.Notices)
	if last.Stop != "" && last.Stop != protocol.Lost {
		return stopped(last.Reply)
	}
	if last.err != nil {
		say(fmt.Sprintf("the end of job %s could not be confirmed: %v", job.ID, last.err))
	}
	return leave(exit)
}

// stopped explains an end that was not the command's own.
func stopped(reply protocol.Reply) int {
	say(fmt.Sprintf("job %s %s", reply.Job.ID, reply.Job.Explanation))
	return protocol.StopStatus(reply.Stop)
}

// leave ends the wrapper as the command ended. A shell only stops a loop for Ctrl-C if its child died of SIGINT.
func leave(exit protocol.Exit) int {
	if exit.Signal != 0 {
		// The command's core dump is the one to keep.
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
		raise(syscall.Signal(exit.Signal))
	}
	return exit.Status()
}

// say writes past os.Stderr, which would end the wrapper if the reader has gone.
func say(line string) {
	_, _ = syscall.Write(2, []byte("tollrun: "+display.Text(line)+"\n"))
}

func sayAll(lines []string) {
	for _, line := range lines {
		say(line)
	}
}
