package testutil

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// BinDir returns the directory of tollrun and tollrund: the one that
// TOLLRUN_TEST_BIN names, or else a build of this checkout.
func BinDir(t testing.TB) string {
	t.Helper()
	dir, err := binaries()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var binaries = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("TOLLRUN_TEST_BIN"); dir != "" {
		return dir, nil
	}
	module, err := goCommand("", "env", "GOMOD")
	if err != nil {
		return "", err
	}
	root := filepath.Dir(module)
	dir := filepath.Join(root, ".cache", "test-bin")
	_, err = goCommand(root, "build", "-trimpath", "-o", dir+string(filepath.Separator), "./cmd/...")
	return dir, err
})

// startEnvironment is taken before a test can point HOME away from Go's caches.
var startEnvironment = os.Environ()

func goCommand(dir string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(startEnvironment, "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
