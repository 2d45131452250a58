package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/tollrun/tollrun/classifier"
)

// A setting is one key of the config, with * for a resource's name.
type setting struct {
	key        string
	daemonOnly bool
	read       func(*unstable.Node) error
}

// settingsOf binds every key to its field in c, or in resource.
func settingsOf(c *Config, resource *Resource) []setting {
	guard := &c.Admission.Guard
	rule := &classifier.DenyRule{}
	if len(c.Deny) > 0 {
		rule = &c.Deny[len(c.Deny)-1]
	}
	return []setting{
		{"admission.guard.resource", false, both(text, &guard.Resource, &guard.RewriteResource, checkGuardResource)},
		{"admission.guard.mode", false, text(&guard.Mode, oneOf(ModeWait, ModeRewrite))},
		{"admission.guard.toolchains", false, both(list, &guard.Toolchains, &guard.RewriteToolchains, oneOf(classifier.Toolchains()...))},
		{"admission.guard.adapters", false, list(&guard.Adapters, oneOf(Adapters()...))},
		{"admission.guard.heavy", false, list(&guard.Heavy, checkPattern)},
		{"admission.guard.light", false, list(&guard.Light, checkPattern)},
		{"admission.pool", true, memory(&c.Admission.Pool)},
		{"admission.resources.*.capacity", true, resource.Capacity.read},
		{"admission.resources.*.cores", false, resource.Cores.read},
		{"admission.resources.*.memory", false, memory(&resource.Memory)},
		{"admission.resources.*.deadline", false, deadline(&resource.Deadline)},
		{denyTable + ".pattern", false, text(&rule.Pattern, checkDenyPattern)},
		{denyTable + ".reason", false, text(&rule.Reason, func(string) error { return nil })},
		{"git.protect", false, flag(&c.Git.Protect)},
		{"git.enforce", true, text(&c.Git.Enforce, oneOf(EnforceHarness, EnforceHost))},
		{"git.memory", false, memory(&c.Git.Memory)},
		{"git.deadline", false, deadline(&c.Git.Deadline)},
		{"git.max_lazy_fetches", false, c.Git.MaxLazyFetches.read},
		{"git.max_growth", false, c.Git.MaxGrowth.read},
		{"jobs.grace", true, c.Jobs.Grace.read},
		{"jobs.history", true, c.Jobs.History.read},
		{"jobs.idle_exit", true, c.Jobs.IdleExit.read},
		{"jobs.shared_servers", true, list(&c.Jobs.SharedServers, checkFilled)},
		{"jobs.max_processes", true, c.Jobs.MaxProcesses.read},
		{"jobs.min_free_disk", true, c.Jobs.MinFreeDisk.read},
		{"sessions.enabled", true, flag(&c.Sessions.Enabled)},
		{"sessions.orphan_grace", true, c.Sessions.OrphanGrace.read},
		{"sessions.harness_memory", true, memory(&c.Sessions.HarnessMemory)},
		{"evidence.retention", true, c.Evidence.Retention.read},
		{"evidence.max_records", true, c.Evidence.MaxRecords.read},
		{"evidence.buffer", true, c.Evidence.Buffer.read},
		{"evidence.tracer", true, text(&c.Evidence.Tracer, oneOf("auto", "ebpf", "proc-connector", "none"))},
	}
}

func (s *Size) read(value *unstable.Node) (err error) {
	// Less than a page is a share or a size that lost its unit.
	if *s, err = ParseSize(scalar(value)); err == nil && s.Percent == 0 && s.Bytes < 4<<10 {
		return tooSmall(scalar(value), "4KiB")
	}
	return err
}

func memory(field *Size) func(*unstable.Node) error {
	return func(value *unstable.Node) (err error) {
		*field, err = ParseMemory(scalar(value))
		return err
	}
}

func (d *Duration) read(value *unstable.Node) error {
	parsed, err := ParseDuration(scalar(value))
	if err == nil && parsed == 0 {
		return errors.New("must be longer than zero")
	}
	*d = Duration(parsed)
	return err
}

func deadline(field *Duration) func(*unstable.Node) error {
	return func(value *unstable.Node) error {
		parsed, err := ParseDeadline(scalar(value))
		*field = Duration(parsed)
		return err
	}
}

func (c *Count) read(value *unstable.Node) error {
	n, err := strconv.ParseInt(scalar(value), 10, 32)
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number of at least 1", scalar(value))
	}
	*c = Count(n)
	return nil
}

func scalar(value *unstable.Node) string {
	switch value.Kind {
	case unstable.Integer:
		return strings.ReplaceAll(string(value.Data), "_", "")
	case unstable.Array, unstable.InlineTable:
		return "[…]"
	}
	return string(value.Data)
}

func flag(field *bool) func(*unstable.Node) error {
	return func(value *unstable.Node) error {
		if value.Kind != unstable.Bool {
			return errors.New("must be true or false, without quotes")
		}
		*field = string(value.Data) == "true"
		return nil
	}
}

func text(field *string, check func(string) error) func(*unstable.Node) error {
	return func(value *unstable.Node) error {
		if value.Kind != unstable.String {
			return errors.New("must be text in quotes")
		}
		*field = string(value.Data)
		return check(*field)
	}
}

func list(field *[]string, check func(string) error) func(*unstable.Node) error {
	return func(value *unstable.Node) error {
		if value.Kind != unstable.Array {
			return errors.New(`must be a list, such as ["a", "b"]`)
		}
		items := []string{}
		for children := value.Children(); children.Next(); {
			var item string
			if err := text(&item, check)(children.Node()); err != nil {
				return err
			}
			items = append(items, item)
		}
		*field = items
		return nil
	}
}

// both reads one key into two fields, which differ only in their defaults.
func both[T string | []string](read func(*T, func(string) error) func(*unstable.Node) error, first, second *T, check func(string) error) func(*unstable.Node) error {
	return func(value *unstable.Node) error {
		err := read(first, check)(value)
		*second = *first
		return err
	}
}

func oneOf(choices ...string) func(string) error {
	return func(value string) error {
		if slices.Contains(choices, value) {
			return nil
		}
		return fmt.Errorf("%q is not one of %s; did you mean %q?", value, strings.Join(choices, ", "), nearest(value, choices))
	}
}

// checkGuardResource lets a project turn the queue off.
func checkGuardResource(name string) error {
	if name == "" {
		return nil
	}
	return CheckResource(name)
}

func checkPattern(pattern string) error {
	return classifier.Policy{Heavy: []string{pattern}}.Validate()
}

func checkFilled(value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("an entry is empty")
	}
	return nil
}
