package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
)

// Plan is what init or deinit would do.
type Plan struct {
	Adapters []string  `json:"adapters"`
	Changes  []*Change `json:"changes"`
	// Steps are left for the user.
	Steps      []string    `json:"steps"`
	HeavyHooks []HeavyHook `json:"git_hooks,omitempty"`

	site         harness.Site
	needsMailbox bool
	needsLink    bool
	// leavesNoHook is set when, after deinit, no harness calls tollrun here.
	leavesNoHook bool
	scope        harness.Scope
}

// Change is the old and new content of one file.
type Change struct {
	Path   string `json:"path"`
	Action string `json:"action"` // create, update or remove
	What   string `json:"what"`

	target        string // Path, with links followed
	before, after settings.Content
	keep          *receipt // written before the file
	spent         *receipt // discarded after it
}

func newPlan(site harness.Site, scope harness.Scope) *Plan {
	return &Plan{site: site, scope: scope, Adapters: []string{}, Changes: []*Change{}, Steps: []string{}}
}

// change finds or starts the change to e's file. Links can give one file two names.
func (p *Plan) change(e settings.Edit) (*Change, error) {
	content, err := settings.Read(e.Path)
	if err != nil {
		return nil, err
	}
	target, err := settings.Resolve(e.Path)
	if err != nil {
		return nil, err
	}
	for _, c := range p.Changes {
		if c.target == target {
			return c, nil
		}
	}
	c := &Change{Path: e.Path, What: e.What, target: target, before: content, after: content}
	p.Changes = append(p.Changes, c)
	return c, nil
}

func (p *Plan) do(e settings.Edit) error {
	c, err := p.change(e)
	if err != nil {
		return err
	}
	original := c.after
	if c.after, err = e.Do(original); err != nil {
		return err
	}
	// A file that init made and now brings up to date is still init's own.
	if earlier := readReceipt(p.site, c.target); c.after != original && earlier.Created == fingerprint(original.Plain()) {
		earlier.Created = fingerprint(c.after.Text)
		c.keep = &earlier
	}
	// A file that already holds something of ours has its receipt from then.
	if without, err := e.Undo(original); err != nil || without != original || c.keep != nil {
		return err
	}
	stripped, err := e.Undo(c.after)
	c.keep = new(newReceipt(c.target, original, c.after, stripped))
	return err
}

func (p *Plan) undo(e settings.Edit) error {
	c, err := p.change(e)
	if err != nil {
		return err
	}
	stripped, err := e.Undo(c.after)
	if err != nil || stripped == c.after {
		return err
	}
	c.spent = new(readReceipt(p.site, c.target))
	c.after = c.spent.restore(stripped)
	return nil
}

// settle drops the files that stay as they are, and refuses one that may not be written.
func (p *Plan) settle() error {
	p.Changes = slices.DeleteFunc(p.Changes, func(c *Change) bool { return c.before == c.after })
	for _, c := range p.Changes {
		switch {
		case !c.before.Exists:
			c.Action = "create"
		case !c.after.Exists:
			c.Action = "remove"
		default:
			c.Action = "update"
		}
		// Renaming over a read-only file would succeed, against its owner's wish.
		if info, err := os.Stat(c.target); err == nil && info.Mode()&0o200 == 0 {
			return p.refuse(c.Path, errors.New("it is read-only"))
		}
	}
	return nil
}

func (p *Plan) refuse(path string, cause error) error {
	return fmt.Errorf("cannot edit %s: %w. No file was changed", p.site.Short(path), cause)
}

// Diff shows the plan as a unified diff.
func (p *Plan) Diff() string {
	var out []byte
	for _, c := range p.Changes {
		name := func(content settings.Content) string {
			if !content.Exists {
				return "/dev/null"
			}
			return p.site.Short(c.Path)
		}
		out = append(out, diff.Diff(name(c.before), []byte(c.before.Text), name(c.after), []byte(c.after.Text))...)
	}
	return string(out)
}

// Apply carries the plan out, one file at a time. After an error, the same command finishes the work.
func (p *Plan) Apply() error {
	// A sandbox cannot make the directory that it is granted.
	if p.needsMailbox {
		if err := os.MkdirAll(p.site.Mailbox, 0o700); err != nil {
			return fmt.Errorf("cannot make the mailbox: %w. No file was changed", err)
		}
	}
	if p.needsLink {
		if err := link(p.site); err != nil {
			return fmt.Errorf("cannot link to tollrun: %w. No file was changed", err)
		}
	}
	var made []string
	for _, c := range p.Changes {
		if err := p.apply(c); err != nil {
			if cause, ok := errors.AsType[*fs.PathError](err); ok && filepath.Dir(cause.Path) == filepath.Dir(c.target) {
				err = cause.Err // the temporary file's name would only confuse
			}
			return fmt.Errorf("cannot %s %s: %w. Put that right and run the command again", c.Action, p.site.Short(c.Path), err)
		}
		if c.spent != nil {
			made = append(made, c.spent.Dirs...)
			_ = os.Remove(receiptPath(p.site, c.target)) // there may be none
		}
	}
	slices.Sort(made)
	for _, dir := range slices.Backward(made) {
		_ = os.Remove(dir) // fails, as it should, unless the directory is empty
	}
	if p.leavesNoHook {
		p.Steps = append(p.Steps, stopDaemon(p.site, p.scope)...)
	}
	return nil
}

func (p *Plan) apply(c *Change) error {
	if now, err := settings.Read(c.target); err != nil || now != c.before {
		return errors.New("another program changed it meanwhile")
	}
	if c.keep != nil {
		if err := writeReceipt(p.site, c.target, *c.keep); err != nil {
			return err
		}
	}
	if !c.after.Exists {
		return os.Remove(c.target)
	}
	if err := os.MkdirAll(filepath.Dir(c.target), 0o755); err != nil {
		return err
	}
	return settings.Write(c.target, c.after.Text, 0o644)
}
