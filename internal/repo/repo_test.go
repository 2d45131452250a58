//go:build unix

package repo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/repo"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

// cloned makes a blobless clone at work, beside its upstream.
func cloned(t *testing.T) (root string, clone gitfixture.Clone) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testutil.Must(t, err)
	upstream, err := gitfixture.NewUpstream(filepath.Join(root, "upstream"), gitfixture.MinCommits)
	testutil.Must(t, err)
	clone, err = upstream.Clone(filepath.Join(root, "work"), gitfixture.Blobless)
	testutil.Must(t, err)
	return root, clone
}

func write(t *testing.T, path, text string) {
	t.Helper()
	testutil.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Must(t, os.WriteFile(path, []byte(text), 0o644))
}

func TestFindAgreesWithGitOnTheRepository(t *testing.T) {
	root, clone := cloned(t)
	for _, args := range []string{"worktree add -q --detach ../linked", "init -q src/nested", "init -q --separate-git-dir ../apart.git ../apart"} {
		_, err := clone.Git(strings.Fields(args)...)
		testutil.Must(t, err)
	}
	testutil.Must(t, os.Symlink(filepath.Join(clone.Dir, "docs"), filepath.Join(root, "link")))
	testutil.Must(t, os.MkdirAll(filepath.Join(clone.Dir, "empty", ".git"), 0o755))
	write(t, filepath.Join(root, "crlf", ".git"), "gitdir: ../work/.git\r\n")
	for _, c := range []struct {
		dir, gitDir string
		filter      classifier.Filter
	}{
		{"work", "", classifier.Blobless}, {"work/src", "", classifier.Blobless}, {"work/.git/objects", "", classifier.Blobless},
		{"work/empty", "", classifier.Blobless}, {"linked/docs", "", classifier.Blobless}, {"link", "", classifier.Blobless},
		{"link/..", "", classifier.Blobless}, {"crlf", "", classifier.Blobless}, {"apart", "work/.git", classifier.Blobless},
		{"apart", "linked/.git", classifier.Blobless},
		{"work/src/nested", "", classifier.Full}, {"apart", "", classifier.Full}, {"upstream", "", classifier.Full},
	} {
		at, args := classifier.Location{Dir: root + "/" + c.dir}, []string{"rev-parse", "--path-format=absolute", "--git-common-dir"}
		if c.gitDir != "" {
			at.GitDir = filepath.Join(root, c.gitDir)
			args = append([]string{"--git-dir", at.GitDir}, args...)
		}
		want, err := gitfixture.Clone{Dir: at.Dir}.Git(args...)
		testutil.Must(t, err)
		if got, err := repo.New(repo.Options{}).Find(at); err != nil || got.GitDir != want || got.Filter != c.filter {
			t.Errorf("%+v: got %+v, %v; git says %s", c, got, err, want)
		}
	}
	if got, err := repo.New(repo.Options{}).Find(classifier.Location{Dir: root + "/missing"}); err != nil || got.GitDir != "" {
		t.Errorf("a missing directory has %+v, %v", got, err)
	}
}

// Git is asked by looking for an object that is not there: in a partial clone it tries to fetch it.
func TestFindAgreesWithGitOnWhetherItFetches(t *testing.T) {
	root, clone := cloned(t)
	const promisor = "[remote \"origin\"]\n\tpromisor = true\n"
	write(t, filepath.Join(root, "promisor"), promisor)
	write(t, filepath.Join(root, "extension"), "[extensions]\npartialClone = origin\n")
	write(t, filepath.Join(clone.GitDir(), "config.worktree"), promisor)
	counter, err := clone.Git("config", "remote.origin.uploadpack")
	testutil.Must(t, err)
	base := "[core]\nrepositoryformatversion = 1\n[remote \"origin\"]\nurl = " + root + "/upstream\nuploadpack = \"" + counter + "\"\n"
	includeIf := func(condition string) string { return "[includeIf \"" + condition + "\"]\npath = ~/promisor\n" }
	verdicts := map[bool]int{}
	for _, c := range []struct{ config, env string }{
		{"", ""},
		{promisor, ""},
		{strings.ReplaceAll(promisor, "\n", "\r\n"), ""},
		{"[REMOTE \"origin\"] Promisor", ""},
		{"[remote.origin]\npromisor = \"y\"es ; why", ""},
		{"promisor = tr\\\nue", ""},
		{"promisor = 2", ""},
		{"promisor = 0", ""},
		{"promisor =", ""},
		{"# promisor = true", ""},
		{"[alias]\nx = a\\\npromisor = true", ""},
		{"[branch \"origin\"]\npromisor = true", ""},
		{"promisor = true\npromisor = false", ""},
		{"promisor = false\npartialCloneFilter = blob:none", ""},
		{"[extensions]\npartialClone = origin", ""},
		{"[extensions]\nworktreeConfig = true", ""},
		{"[include]\npath = ../../extension", ""},
		{"[include]\npath = ../../promisor", ""},
		{"[include]\npath = missing", ""},
		{includeIf("gitdir:work/"), ""},
		{includeIf("gitdir:~/w*/.git"), ""},
		{includeIf("gitdir:WORK/"), ""},
		{includeIf("gitdir/i:WORK/"), ""},
		{includeIf("onbranch:main"), ""},
		{includeIf("onbranch:topic/"), ""},
		{includeIf("hasconfig:remote.*.url:**/upstream"), ""},
		{includeIf("hasconfig:remote.*.url:https://**"), ""},
		{"", "GIT_CONFIG_GLOBAL=" + root + "/promisor"},
		{"", "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=remote.origin.promisor GIT_CONFIG_VALUE_0=true"},
	} {
		write(t, filepath.Join(clone.GitDir(), "config"), base+c.config)
		cmd := exec.Command("git", "cat-file", "-e", strings.Repeat("1", 40))
		cmd.Dir, cmd.Env = clone.Dir, append(gitfixture.Env(), "PATH="+os.Getenv("PATH"), "HOME="+root)
		cmd.Env = append(cmd.Env, strings.Fields(c.env)...)
		before, _ := clone.Fetches()
		output, _ := cmd.CombinedOutput()
		after, _ := clone.Fetches()
		getenv := func(name string) (value string) {
			for _, entry := range cmd.Env {
				if rest, ok := strings.CutPrefix(entry, name+"="); ok {
					value = rest
				}
			}
			return value
		}
		got, err := repo.New(repo.Options{Getenv: getenv}).Find(classifier.Location{Dir: clone.Dir})
		verdicts[after > before]++
		if err != nil || (got.Filter != classifier.Full) != (after > before) {
			t.Errorf("%q: got %+v, %v; git made %d fetches: %s", c, got, err, after-before, output)
		}
	}
	if verdicts[true] == 0 || verdicts[false] == 0 {
		t.Errorf("git gave one answer throughout: %v", verdicts)
	}
}

// bareBones makes the least that counts as a repository.
func bareBones(t *testing.T, dir, config string) {
	write(t, filepath.Join(dir, ".git", "HEAD"), "ref: refs/heads/main\n")
	write(t, filepath.Join(dir, ".git", "objects", "info", "packs"), "")
	write(t, filepath.Join(dir, ".git", "config"), config)
}

func TestFilterRemoteAndExemption(t *testing.T) {
	for spec, want := range map[string]classifier.Filter{
		"blob:none": classifier.Blobless, "blob:limit=1m": classifier.Blobless, "combine:blob:none+blob:limit=1": classifier.Blobless,
		"tree:0": classifier.Treeless, "tree:2": classifier.Treeless, "combine:blob:none+tree:1": classifier.Treeless, "sparse:oid=a": classifier.Treeless,
	} {
		dir := t.TempDir()
		bareBones(t, dir, "\ufeff[remote \"up stream\"]\npartialclonefilter = "+spec)
		finder := repo.New(repo.Options{Exempt: func(top string) bool { return filepath.Base(top) == filepath.Base(dir) }})
		if got, err := finder.Find(classifier.Location{Dir: dir}); err != nil || got.Filter != want || got.Remote != "up stream" || !got.Exempt {
			t.Errorf("%s: got %+v, %v", spec, got, err)
		}
	}
}

func TestAConfigThatCannotBeReadIsAnErrorAndNeverBlocks(t *testing.T) {
	for want, spoil := range map[string]func(config string) error{
		"line 2 is not git config": func(config string) error { return os.WriteFile(config, []byte("[core]\n<<<<<<< ours\n"), 0o644) },
		"too many includes":        func(config string) error { return os.WriteFile(config, []byte("[include]\npath = config\n"), 0o644) },
		"larger than 4 MiB":        func(config string) error { return os.WriteFile(config, make([]byte, 5<<20), 0o644) },
		"not a regular file":       func(config string) error { return syscall.Mkfifo(config, 0o644) },
	} {
		dir := t.TempDir()
		bareBones(t, dir, "")
		config := filepath.Join(dir, ".git", "config")
		testutil.Must(t, os.Remove(config))
		testutil.Must(t, spoil(config))
		if _, err := repo.New(repo.Options{}).Find(classifier.Location{Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
