package setup

import (
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
)

// excludeEdit keeps files of the project out of commits, by git's own list, which is never committed.
// It reports false outside a repository, and for no files.
func excludeEdit(site harness.Site, files []string) (settings.Edit, bool) {
	if len(files) == 0 {
		return settings.Edit{}, false
	}
	out, err := site.Git("rev-parse", "--git-path", "info/exclude").Output()
	if err != nil {
		return settings.Edit{}, false
	}
	path := strings.TrimSuffix(string(out), "\n")
	if !filepath.IsAbs(path) {
		path = filepath.Join(site.Root, path)
	}
	var entries []string
	for _, file := range files {
		entries = append(entries, "# tollrun init: it names a path of this machine\n/"+filepath.ToSlash(site.Short(file))+"\n")
	}
	return settings.Edit{
		Path: path, What: "keeps the sandbox grant out of commits",
		Do: func(content settings.Content) (settings.Content, error) {
			text := content.Text
			if text != "" && !strings.HasSuffix(text, "\n") {
				text += "\n"
			}
			for _, entry := range entries {
				if !strings.Contains(text, entry) {
					text += entry
				}
			}
			return settings.Content{Exists: true, Text: text}, nil
		},
		Undo: func(content settings.Content) (settings.Content, error) {
			text := content.Text
			for _, entry := range entries {
				text = strings.Replace(text, entry, "", 1)
			}
			if text == content.Text {
				return content, nil
			}
			return settings.Content{Exists: text != "", Text: text}, nil
		},
	}, true
}
