package doctor

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

// git tries the override that denials suggest. Its version does not tell: distributions backport.
func (d *doctor) git() []Check {
	const name = "git"
	out, err := exec.Command("git", "version").Output()
	if err != nil {
		return []Check{warn(name, "cannot run git: "+err.Error(), "Install git, or put it on PATH.")}
	}
	version := strings.TrimSpace(string(out))
	switch fetches, err := fetchesUnderOverride(); {
	case err != nil:
		return []Check{warn(name, "could not try a partial clone with "+version+": "+err.Error(),
			"Check that TMPDIR is writable, and that git is 2.28 or later.")}
	case fetches > 0:
		return []Check{warn(name, version+" still fetches under GIT_NO_LAZY_FETCH=1, so only an owned job's limits end such a scan",
			"Upgrade git to 2.45.1 or later. 2.39.4, 2.40.2, 2.41.1, 2.42.2, 2.43.4 and 2.44.1 have the fix too.")}
	}
	return []Check{ok(name, version+" honours GIT_NO_LAZY_FETCH=1")}
}

func fetchesUnderOverride() (int, error) {
	dir, err := os.MkdirTemp("", "tollrun-doctor-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	upstream, err := gitfixture.NewUpstream(filepath.Join(dir, "upstream"), gitfixture.MinCommits)
	if err != nil {
		return 0, err
	}
	clone, err := upstream.Clone(filepath.Join(dir, "clone"), gitfixture.Blobless)
	if err != nil {
		return 0, err
	}
	// A diff fetches in a batch, which some releases do although they refuse a single object.
	scan := exec.Command("git", "diff", "v1", "HEAD")
	scan.Dir, scan.Env = clone.Dir, append(gitfixture.Env(), "GIT_NO_LAZY_FETCH=1", "PATH="+os.Getenv("PATH"))
	_ = scan.Run() // it fails when the override works; the count is what tells
	return clone.Fetches()
}
