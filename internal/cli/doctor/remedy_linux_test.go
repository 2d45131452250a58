package doctor

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestRemedyFitsTheMachine(t *testing.T) {
	systemd := fstest.MapFS{"run/systemd/system": {}}
	withUnit := fstest.MapFS{"run/systemd/system": {}, "usr/local/lib/systemd/system/tollrund.service": {}}
	for _, c := range []struct {
		root   fstest.MapFS
		isRoot bool
		want   string
	}{
		{fstest.MapFS{}, false, "your supervisor"},
		{systemd, false, "sudo make install"},
		{withUnit, false, "systemctl enable --now tollrund"},
		{withUnit, true, "--sidecar"},
	} {
		if got := useSystemDaemon(c.root, c.isRoot); !strings.Contains(got, c.want) {
			t.Errorf("%v, root %t: got %q, want %q in it", c.root, c.isRoot, got, c.want)
		}
	}
}
