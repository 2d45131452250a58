package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// maxParallel bounds the connections that one command holds to the daemon.
const maxParallel = 64

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ID... | --owner NAME | --session ID",
		Short: "Stop the whole trees of jobs, and wait until they are verified gone",
		Long: `Stop the whole trees of jobs, and wait until they are verified gone. No harness is signalled.
A unique prefix of an id is enough. With --json, one id gives an object and anything else an array.`,
		Example: `  tollrun job cancel k3f
  tollrun job cancel k3f 7qz --json
  tollrun job cancel --owner "codex in api (fix-login)"
  tollrun job cancel --session 4hd`,
		ValidArgsFunction: completeJobIDs,
	}
	flags := cmd.Flags()
	owner := flags.String("owner", "", "every live job of the owner or harness with this `name`")
	session := flags.String("session", "", "every live job of the session with this `id`")
	asJSON := jsonFlag(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		ways := slices.DeleteFunc([]string{strings.Join(args, ""), *owner, *session}, func(way string) bool { return way == "" })
		if len(ways) != 1 {
			return fmt.Errorf("`%s` takes job ids, or --owner NAME, or --session ID", cmd.CommandPath())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := cmd.OutOrStdout()
		if len(args) == 1 {
			job, err := askAboutJob(protocol.OpCancel, args[0])
			switch {
			case err != nil:
				return err
			case *asJSON:
				return display.JSON(out, job)
			}
			return printEnd(out, job)
		}
		var jobs []protocol.Job
		var unknown error
		switch {
		case *owner != "":
			jobs, unknown = jobsOfOwner(*owner)
		case *session != "":
			jobs, unknown = jobsOfSession(*session)
		default:
			jobs, unknown = askAboutJobs(protocol.OpShow, args)
		}
		ended, err := cancelAll(jobs)
		switch err = errors.Join(unknown, err); {
		case *asJSON:
			return errors.Join(display.JSON(out, ended), err)
		case len(ended) > 0:
			return errors.Join(printJobs(out, ended), err)
		case err == nil:
			fmt.Fprintln(out, "The session has no live job.")
		}
		return err
	}
	return cmd
}

// cancelAll takes the waiters first, so that none of them starts in a slot that it frees.
func cancelAll(jobs []protocol.Job) ([]protocol.Job, error) {
	var waiters, others []string
	for _, job := range jobs {
		if job.State == protocol.Queued || job.Paused {
			waiters = append(waiters, job.ID)
		} else {
			others = append(others, job.ID)
		}
	}
	first, firstErr := askAboutJobs(protocol.OpCancel, waiters)
	rest, restErr := askAboutJobs(protocol.OpCancel, others)
	ended := append(first, rest...)
	slices.SortStableFunc(ended, func(a, b protocol.Job) int { return a.Created.Compare(b.Created) })
	return ended, errors.Join(firstErr, restErr)
}

// askAboutJobs asks in parallel, since each job may take its grace. One refusal does not stop the rest.
func askAboutJobs(op protocol.Op, ids []string) ([]protocol.Job, error) {
	answers, errs := make([]protocol.Job, len(ids)), make([]error, len(ids))
	var asking sync.WaitGroup
	slots := make(chan struct{}, maxParallel)
	for i, id := range ids {
		slots <- struct{}{}
		asking.Go(func() {
			answers[i], errs[i] = askAboutJob(op, id)
			<-slots
		})
	}
	asking.Wait()
	jobs, seen := []protocol.Job{}, map[string]bool{}
	for i, job := range answers {
		if errs[i] == nil && !seen[job.ID] {
			jobs, seen[job.ID] = append(jobs, job), true
		}
	}
	return jobs, errors.Join(errs...)
}

func liveJobsWhere(matches func(protocol.Job) bool) ([]protocol.Job, error) {
	reply, err := askDaemon(protocol.Request{Op: protocol.OpJobs})
	return slices.DeleteFunc(reply.Jobs, func(job protocol.Job) bool { return !matches(job) }), err
}

// jobsOfOwner accepts an owner in any form in which tollrun prints one.
func jobsOfOwner(name string) ([]protocol.Job, error) {
	jobs, err := liveJobsWhere(func(job protocol.Job) bool {
		harness, _, _ := strings.Cut(job.Owner, ":")
		return slices.Contains([]string{job.Owner, job.OwnerName(), shortOwner(job), harness}, name)
	})
	if err == nil && len(jobs) == 0 {
		err = fmt.Errorf("no live job of yours has the owner %q; `tollrun jobs` shows the owners", name)
	}
	return jobs, err
}

func jobsOfSession(prefix string) ([]protocol.Job, error) {
	reply, err := askDaemon(protocol.Request{Op: protocol.OpSessions})
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(reply.Sessions, func(s protocol.Session) bool { return !strings.HasPrefix(s.ID, strings.ToLower(prefix)) })
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("you have no session %q; `tollrun sessions` lists yours", prefix)
	case 1:
		return liveJobsWhere(func(job protocol.Job) bool { return job.Session == found[0].ID })
	}
	return nil, fmt.Errorf("%q begins the ids of several sessions, such as %s and %s; give more of it", prefix, found[0].ID, found[1].ID)
}
