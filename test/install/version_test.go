package install

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// From the oldest to the newest.
var versions = []struct{ described, packaged string }{
	{"1234567", "0.0.0+1234567"},
	{"9aa9010-dirty", "0.0.0+9aa9010+dirty"},
	{"devel", "0.0.0+devel"},
	{"v1.2.3-rc.1", "1.2.3~rc.1"},
	{"v1.2.3-rc.1-2-gabc1234", "1.2.3~rc.1+2.gabc1234"},
	{"v1.2.3", "1.2.3"},
	{"v1.2.3-4-gabc1234", "1.2.3+4.gabc1234"},
	{"v1.2.3-10-g0000000-dirty", "1.2.3+10.g0000000+dirty"},
	{"1.10.0", "1.10.0"},
}

func TestPackageVersion(t *testing.T) {
	for _, v := range versions {
		out, err := exec.Command("../../hack/packaging/package-version", v.described).Output()
		if got := strings.TrimSpace(string(out)); err != nil || got != v.packaged {
			t.Errorf("%s is packaged as %q (%v), want %q", v.described, got, err, v.packaged)
		}
	}
}

func TestPackageVersionsKeepTheirOrder(t *testing.T) {
	testutil.NeedProgram(t, "dpkg")
	// Builds with no tag behind them have no order among themselves.
	for i := 2; i+1 < len(versions); i++ {
		older, newer := versions[i].packaged, versions[i+1].packaged
		if err := exec.Command("dpkg", "--compare-versions", older, "lt", newer).Run(); err != nil {
			t.Errorf("dpkg does not put %s before %s: %v", older, newer, err)
		}
	}
}
