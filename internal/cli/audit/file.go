package audit

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tollrun/tollrun/internal/verdict"
)

// Export writes a bundle that only its owner can read: it holds commands.
func Export(path string, records verdict.Records) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		_ = file.Chmod(0o600) // it may have existed, and be someone else's
	}
	return errors.Join(verdict.WriteBundle(file, records), file.Close())
}

// Load reads a bundle from a file, or from stdin if path is "-".
func Load(path string, stdin io.Reader) (verdict.Records, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return verdict.Records{}, err
		}
		defer file.Close()
		stdin = file
	}
	records, err := verdict.ReadBundle(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return records, fmt.Errorf("%s: %w", path, err)
	}
	return records, nil
}
