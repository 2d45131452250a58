package gitfixture_test

import (
	"path/filepath"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func TestClonesCountTheirFetches(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's here")
	upstream, err := gitfixture.NewUpstream(filepath.Join(dir, "upstream"), gitfixture.MinCommits)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[gitfixture.Filter]int{gitfixture.Full: 0, gitfixture.Blobless: 1, gitfixture.Treeless: 2} {
		clone, err := upstream.Clone(filepath.Join(dir, "clone"+string(name)), name)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := clone.Git("show", "v1:"+gitfixture.NeedleFile); err != nil {
			t.Fatal(err)
		}
		if got, err := clone.Fetches(); err != nil || got != want {
			t.Errorf("filter %q: %d fetches, %v; want %d", name, got, err, want)
		}
		if subject, err := clone.Git("log", "--format=%s", "-S", gitfixture.Needle); err != nil || subject != "change 12" {
			t.Errorf("filter %q: the needle entered in %q, %v", name, subject, err)
		}
	}
}
