package setup

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"

	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
)

const receiptVersion = 1

// receipt holds what deinit cannot tell from an edited file: whether an empty
// object or directory was there before init. Deinit works without one, as in a
// teammate's clone, and then drops empty objects and keeps empty directories.
type receipt struct {
	Version int `json:"version"`
	// Dirs were made for the file, innermost first.
	Dirs []string `json:"dirs,omitempty"`
	// Created is the fingerprint of a file that was not there before.
	Created string `json:"created,omitempty"`
	// Original replaces the text with fingerprint Stripped. It is kept only when
	// taking our entries out would not give the same bytes back.
	Original *settings.Content `json:"original,omitempty"`
	Stripped string            `json:"stripped,omitempty"`
}

func newReceipt(target string, original, edited, stripped settings.Content) receipt {
	r := receipt{Version: receiptVersion}
	for dir := filepath.Dir(target); !settings.IsDir(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		r.Dirs = append(r.Dirs, dir)
	}
	if !original.Exists {
		r.Created = fingerprint(edited.Text)
	} else if stripped != original {
		r.Original, r.Stripped = &original, fingerprint(stripped.Text)
	}
	return r
}

func (r receipt) restore(stripped settings.Content) settings.Content {
	if r.Original != nil && r.Stripped == fingerprint(stripped.Text) {
		return *r.Original
	}
	return stripped
}

func receiptPath(s harness.Site, target string) string {
	return filepath.Join(s.State, "init", fingerprint(target)+".json")
}

func readReceipt(s harness.Site, target string) (r receipt) {
	if text, err := os.ReadFile(receiptPath(s, target)); err != nil || json.Unmarshal(text, &r) != nil || r.Version != receiptVersion {
		return receipt{}
	}
	return r
}

// writeReceipt keeps r where only the user can read it: settings may hold keys.
func writeReceipt(s harness.Site, target string, r receipt) error {
	path := receiptPath(s, target)
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return settings.Write(path, string(text), 0o600)
}

func fingerprint(text string) string {
	hash := fnv.New128a()
	hash.Write([]byte(text))
	return fmt.Sprintf("%x", hash.Sum(nil))
}
