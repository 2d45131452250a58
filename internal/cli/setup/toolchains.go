package setup

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
)

// A monorepo keeps its manifests in places such as services/api. Directories
// are searched nearest first, until either bound is reached.
const (
	searchDepth = 3
	searchDirs  = 2000
)

// manifests are the file names that show a toolchain to be in use.
var manifests = []struct{ toolchain, patterns string }{
	{"node", "package.json tsconfig.json"},
	{"go", "go.mod go.work"},
	{"rust", "Cargo.toml"},
	{"python", "pyproject.toml setup.py setup.cfg requirements*.txt Pipfile tox.ini noxfile.py pytest.ini"},
	{"jvm", "pom.xml build.gradle* settings.gradle* build.sbt"},
	{"make", "Makefile makefile GNUmakefile CMakeLists.txt meson.build build.ninja MODULE.bazel WORKSPACE*"},
	{"dotnet", "*.csproj *.fsproj *.vbproj *.sln *.slnx"},
	{"ruby", "Gemfile *.gemspec"},
	{"php", "composer.json phpunit.xml*"},
	{"elixir", "mix.exs"},
	{"swift", "Package.swift project.pbxproj"},
	{"zig", "build.zig"},
	{"js-tools", "jest.config.* vitest.config.* vite.config.* playwright.config.* turbo.json nx.json"},
}

// jsTools are the packages whose commands the js-tools table knows.
var jsTools = []string{"jest", "vitest", "vite", "@playwright/test", "playwright", "turbo", "nx", "webpack", "mocha", "cypress"}

// foreignDirs hold other people's code, or build output.
var foreignDirs = []string{"node_modules", "vendor", "third_party", "testdata", "target", "dist", "build", "venv", "deps", "_build"}

// DetectToolchains names the toolchains that the project uses, in the classifier's order.
func DetectToolchains(site harness.Site) []string {
	if site.Scope() == harness.User {
		return nil
	}
	type place struct {
		dir   string
		depth int
	}
	found, places := map[string]bool{}, []place{{site.Root, 0}}
	for i := 0; i < min(len(places), searchDirs); i++ {
		entries, _ := os.ReadDir(places[i].dir) // an unreadable directory shows nothing
		for _, entry := range entries {
			name, file := entry.Name(), filepath.Join(places[i].dir, entry.Name())
			switch {
			case !entry.IsDir():
				found[toolchainOf(name)] = true
				if name == "package.json" && usesJSTools(file) {
					found["js-tools"] = true
				}
			case places[i].depth < searchDepth && name[0] != '.' && !slices.Contains(foreignDirs, name):
				places = append(places, place{file, places[i].depth + 1})
			}
		}
	}
	return slices.DeleteFunc(classifier.Toolchains(), func(name string) bool { return !found[name] })
}

func toolchainOf(name string) string {
	for _, row := range manifests {
		for pattern := range strings.FieldsSeq(row.patterns) {
			if matched, _ := path.Match(pattern, name); matched {
				return row.toolchain
			}
		}
	}
	return ""
}

func usesJSTools(manifest string) bool {
	doc, err := settings.ReadJSON(manifest)
	return err == nil && slices.ContainsFunc(jsTools, func(name string) bool {
		return doc.Has("devDependencies", name) || doc.Has("dependencies", name)
	})
}
