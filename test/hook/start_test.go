package hook

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// Every package that tollrun links is paid for before every shell command.
func TestTollrunLinksNothingThatSlowsItsStart(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "go")
	linked, err := exec.Command("go", "list", "-deps", "github.com/tollrun/tollrun/cmd/tollrun").Output()
	testutil.Must(t, err)
	slow := regexp.MustCompile(`(?m)cilium/ebpf|containerd|moby|opentelemetry|sqlite|prometheus|go-systemd|tollrun/cgroup|^crypto|^net/http`)
	if found := slow.Find(linked); found != nil {
		t.Errorf("tollrun links %s", found)
	}
}
