//go:build unix

package modes

import (
	"os"
	"regexp"
	"testing"

	settings "github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/testutil"
)

const deploy = "../../deploy/"

// A sidecar does not start with a bad config.
func TestTheShippedConfigsLoad(t *testing.T) {
	for file, pattern := range map[string]string{
		"config.toml":               `(?s)(.*)`,
		"kubernetes/daemonset.yaml": `(?s)config\.toml: \|\n(.*?)\n---`,
	} {
		text, err := os.ReadFile(deploy + file)
		testutil.Must(t, err)
		layout, err := home.Private(t.TempDir())
		testutil.Must(t, err)
		testutil.Must(t, os.WriteFile(layout.Config(), regexp.MustCompile(pattern).FindSubmatch(text)[1], 0o644))
		if _, err := settings.Load(layout); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}
