package harness

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

var update = flag.Bool("update", false, "write the files in plugin/hooks anew")

func pluginHooks(t *testing.T, h Harness) string {
	content, err := settings.Through(settings.ParseJSON, func(doc *settings.JSON) error {
		return h.wire(doc, h.Line(Site{}, Plugin))
	})(settings.Content{})
	if err != nil {
		t.Fatal(err)
	}
	return content.Text
}

func codexManagedHooks() string {
	h := codex()
	var text strings.Builder
	text.WriteString("# For /etc/codex/requirements.toml: tollrun's hooks for every user of a machine.\n")
	for _, e := range h.setup().events {
		fmt.Fprintf(&text, "\n[[hooks.%s]]\n", e.name)
		if e.matcher != "" {
			fmt.Fprintf(&text, "matcher = %q\n", e.matcher)
		}
		fmt.Fprintf(&text, "[[hooks.%s.hooks]]\n", e.name)
		for _, m := range h.setup().members(e, h.Line(Site{}, Managed)) {
			fmt.Fprintf(&text, "%s = %s\n", m.key, m.value)
		}
	}
	return text.String()
}

func TestThePluginHasTheHooksThatInitWrites(t *testing.T) {
	for name, want := range map[string]string{
		"claude-code.json":        pluginHooks(t, claude()),
		"codex.json":              pluginHooks(t, codex()),
		"codex-requirements.toml": codexManagedHooks(),
	} {
		path := filepath.Join("..", "..", "plugin", "hooks", name)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		got, err := settings.Read(path)
		if diff := cmp.Diff(want, got.Plain()); err != nil || diff != "" {
			t.Errorf("%s is out of date (%v). Run this test with -update, and raise the plugin's version:\n%s", name, err, diff)
		}
	}
}
