package repo_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/repo"
	"github.com/tollrun/tollrun/internal/testutil"
)

const blobless = "[remote \"origin\"]\npartialclonefilter = blob:none\n"

func TestLinksStayBeneathTheRoot(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	bareBones(t, filepath.Join(root, "srv", "app"), blobless)
	bareBones(t, outside, blobless)
	for link, target := range map[string]string{"app": "/srv/app", "out": outside, "up": "../../../../../.." + outside} {
		testutil.Must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	for dir, want := range map[string]string{"/app": "/srv/app/.git", "/out": "", "/up": "", outside: ""} {
		if got, err := repo.New(repo.Options{Root: root}).Find(classifier.Location{Dir: dir}); err != nil || got.GitDir != want {
			t.Errorf("%s: got %+v, %v; want %q", dir, got, err, want)
		}
	}
}

func TestOnlyWhatTheUserMayReadIsRead(t *testing.T) {
	for closed, want := range map[string]error{"other": nil, "home": fs.ErrPermission, "home/app/.git/config": fs.ErrPermission} {
		root := t.TempDir()
		bareBones(t, filepath.Join(root, "home", "app"), blobless)
		write(t, filepath.Join(root, "other"), "")
		testutil.Must(t, os.Chmod(root, 0o755))
		testutil.Must(t, os.Chmod(filepath.Join(root, closed), 0o700))
		if got, err := repo.New(repo.Options{Root: root, UID: os.Getuid() + 1}).Find(classifier.Location{Dir: "/home/app"}); !errors.Is(err, want) {
			t.Errorf("with %s closed: got %+v, %v", closed, got, err)
		}
	}
}
