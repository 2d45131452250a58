package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/home"
)

// load reads the texts as the system's, the user's and the project's file, from a directory deep in the project.
func load(t *testing.T, system, user, project string) (Config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"system.toml": system, "user.toml": user, ProjectFile: project} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	config, err := LoadProject(home.Layout{Configs: []string{filepath.Join(dir, "system.toml"), filepath.Join(dir, "user.toml")}}, filepath.Join(dir, "a", "b"))
	if config.ProjectRoot != dir {
		t.Errorf("the project's root is %s, want %s", config.ProjectRoot, dir)
	}
	config.ProjectRoot, config.Files, config.sources = "", nil, nil
	return config, err
}

func TestFilesLieOverOneAnotherButAProjectSetsNoCapacity(t *testing.T) {
	got, err := load(t,
		"[admission]\npool = \"8GiB\"\n[admission.resources.build]\ncapacity = 4\ndeadline = \"2h\"",
		"admission.resources.build.capacity = 3\ngit.protect = false",
		"[admission]\npool = \"99%\"\nguard.resource = \"build\"\nresources.build = { capacity = 64, deadline = \"5m\" }")
	want := Resource{Capacity: 3, Deadline: Duration(5 * time.Minute)}
	if err != nil || got.Admission.Resources["build"] != want || got.Admission.Pool.Bytes != 8<<30 || got.Git.Protect ||
		got.Policy().Resource != "build" || len(got.Ignored) != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAFileAsUsersSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "[admission.guard]\nresource = \"build\" # é\ntoolchains = [\n  \"go\",\n]\n[git]\nmax_growth = \"2GiB\"\nmax_lazy_fetches = 1000\n"
	want, err := load(t, "", "", clean)
	if err != nil || want.Git.MaxGrowth.Bytes != 2<<30 {
		t.Fatalf("got %+v, %v", want, err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":            "\ufeff" + clean,
		"UTF-16":         utf16,
		"no last break":  strings.TrimSpace(clean),
		"other spelling": strings.NewReplacer("max_growth", "Max-Growth", "2GiB", "2 g", "1000", "1_000", `"build"`, "'build'").Replace(clean),
	} {
		if got, err := load(t, "", "", text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
		}
	}
}

func TestAnErrorNamesFileLineAndKeyAndLeavesTheOtherFilesInForce(t *testing.T) {
	for text, want := range map[string]string{
		"[admission.guard]\nresorce = \"x\"":           ":2: admission.guard.resorce: unknown key; did you mean admission.guard.resource?",
		"[admission]\n\ntoolchains = []":               ":3: admission.toolchains: unknown key; did you mean admission.guard.toolchains?",
		"admission.resources.ci.memroy = 1":            "did you mean admission.resources.ci.memory?",
		"admission.guard.toolchains = [\"golang\"]":    `:1: admission.guard.toolchains: "golang" is not one of`,
		"git.protect = \"no\"":                         "git.protect: must be true or false",
		"git.deadline = 30":                            `"30" is not a duration`,
		"git.max_growth = \"120%\"":                    "is not a size",
		"git.memory = 512":                             `git.memory: "512" is less than 1MiB; add a unit`,
		"admission.resources.ci.memory = \"4096\"":     "is less than 1MiB",
		"git.max_growth = 25":                          "is less than 4KiB; add a unit",
		"admission.guard.adapters = [\"claude\"]":      `did you mean "claude-code"?`,
		"[git]\ndeadline = 30m":                        ":2: deadline: text, sizes and durations go in plain quotes",
		"admission.guard.resource = “build”":           "resource: text, sizes and durations go in plain quotes",
		"admission.guard.toolchains = [go]":            "go in plain quotes",
		"git.deadline =\r\n":                           ":1: git.deadline: the value is missing",
		"[guard.deny]\npattern = \"rm\"":               ":2: guard.deny.pattern: begin each rule with [[guard.deny]]",
		"guard.deny = [\"rm\"]":                        "begin each rule with [[guard.deny]]",
		"[[admission.guard.deny]]":                     "did you mean [[guard.deny]]?",
		"\n[[guard.deny]]\nreason = \"no\"\n[git]":     ":2: guard.deny: the rule has no pattern",
		"[[guard.deny]]\npatern = \"rm\"":              "did you mean guard.deny.pattern?",
		"[[guard.deny]]\npattern = \"a | b\"":          "shell syntax",
		"git.max_lazy_fetches = 0":                     "at least 1",
		"git.protect = true\n[git]\nPROTECT = false":   "already set on line 1",
		"git.protect = true\n[git":                     ":2: ",
		"# " + strings.Repeat("x", maxFileSize) + "\n": "larger than 64 KiB",
	} {
		got, err := load(t, "", "git.max_lazy_fetches = 7", text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ProjectFile) || got.Git.MaxLazyFetches != 7 {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestDenyRulesOfAllFilesAddUp(t *testing.T) {
	got, err := load(t, `guard.deny = [{ pattern = "a" }, { pattern = "b", reason = "no" }]`,
		"[[guard.deny]]\npattern = \"c\"\n[[guard.deny]]\nreason = \"ask\"\npattern = \"kill -9\"", "guard.deny = []")
	want := []classifier.DenyRule{{Pattern: "a"}, {Pattern: "b", Reason: "no"}, {Pattern: "c"}, {Pattern: "kill -9", Reason: "ask"}}
	if diff := cmp.Diff(want, got.Policy().Deny); err != nil || diff != "" {
		t.Errorf("%v %s", err, diff)
	}
}

func TestAFileWithAnErrorStillDenies(t *testing.T) {
	got, err := load(t, "", "", "git.protect = false\ngit.deadline = \"soon\"\n[[guard.deny]]\n[[guard.deny]]\npattern = \"a\"\n[git")
	if err == nil || !strings.Contains(err.Error(), ":2: ") || !got.Git.Protect || !cmp.Equal(got.Deny, []classifier.DenyRule{{Pattern: "a"}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASlipAboveARuleDoesNotLiftIt(t *testing.T) {
	got, err := load(t, "", "", "[git]\ndeadline = 30m\n[[guard.deny]]\npattern = \"a\"\nreason = no\n  [[guard.deny]]\r\npattern = \"b\"")
	if err == nil || !cmp.Equal(got.Deny, []classifier.DenyRule{{Pattern: "a"}, {Pattern: "b"}}) || !strings.Contains(got.Meanwhile(), "never had any") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTheLastGoodTextHoldsUntilAFileIsMendedOrRemoved(t *testing.T) {
	layout, err := home.Private(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const good = "git.max_lazy_fetches = 7\nguard.deny = [{ pattern = \"a\" }]\n"
	project := t.TempDir()
	for _, path := range []string{layout.Config(), filepath.Join(project, ProjectFile)} {
		for _, step := range []struct {
			text           string
			fetches, rules int
		}{{good, 7, 1}, {"deadline = 30m\n" + good, 7, 1}, {"[\n[[guard.deny]]\npattern = \"b\"", 7, 2}, {"git.max_lazy_fetches = 8", 8, 0}, {"[", 8, 0}} {
			if err := os.WriteFile(path, []byte(step.text), 0o644); err != nil {
				t.Fatal(err)
			}
			got, _ := LoadProject(layout, project)
			got.Remember(layout)
			if int(got.Git.MaxLazyFetches) != step.fetches || len(got.Deny) != step.rules || len(got.LeftOut) > 0 {
				t.Errorf("%q: %+v", step.text, got)
			}
		}
		os.Remove(path)
	}
	if copies, _ := os.ReadDir(string(lastGoodOf(layout))); len(copies) != 1 {
		t.Errorf("the copy of a removed file was kept: %v", copies)
	}
}

func TestAPoolWithoutItsUnitIsRefused(t *testing.T) {
	got, err := load(t, "", "admission.pool = 75", "")
	if err == nil || !strings.Contains(err.Error(), "add a unit") || got.Admission.Pool != Default().Admission.Pool {
		t.Errorf("got %+v, %v", got.Admission.Pool, err)
	}
}

func TestSizesAndDurations(t *testing.T) {
	for text, want := range map[string]int64{"512MiB": 512 << 20, "2G": 2 << 30, "1.5 GB": 1.5e9, "50%": 500, "4096": 4096, "": 0, "-1G": 0, "1e30": 0, "NaN": 0, "3 cats": 0} {
		if size, err := ParseSize(text); size.Of(1000) != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %+v, %v", text, size, err)
		}
	}
	for text, want := range map[string]time.Duration{
		"90 min": 90 * time.Minute, "30min": 30 * time.Minute, "1d12h": 36 * time.Hour, "1.5 hours": 90 * time.Minute, "2 weeks": 336 * time.Hour,
		"1 hour, 5 mins": 65 * time.Minute, "250ms": 250 * time.Millisecond, "1\u00a0h": time.Hour, "1 month": 0, "1h30": 0, "1,5h": 0, "1:30": 0, "h": 0, "": 0,
		"1h 30m": 90 * time.Minute, "7D": 168 * time.Hour, "-1s": 0, "999999d": 0, "5": 0,
	} {
		if got, err := ParseDuration(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestANestedFileLiftsNoDenyRuleOfItsWorktree(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		".git/HEAD":             "",
		ProjectFile:             "git.protect = false\n[[guard.deny]]\npattern = \"outer\"",
		"web/" + ProjectFile:    "[[guard.deny]]\npattern = \"inner\"",
		"linked/.git/HEAD":      "",
		"linked/" + ProjectFile: "",
	} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range map[string][]classifier.DenyRule{"web": {{Pattern: "outer"}, {Pattern: "inner"}}, "linked": nil} {
		dir = filepath.Join(root, dir)
		if got, err := LoadProject(home.Layout{}, dir); err != nil || !cmp.Equal(got.Deny, want) || !got.Git.Protect || got.ProjectRoot != dir {
			t.Errorf("in %s: %+v, %v", dir, got, err)
		}
	}
}

func TestAnEmptyDotGitIsNoProjectRoot(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{".git", "sub/.git"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(root, ".git/HEAD"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if config, err := LoadProject(home.Layout{}, filepath.Join(root, "sub")); err != nil || config.ProjectRoot != root {
		t.Errorf("the root is %s, with error %v; want %s", config.ProjectRoot, err, root)
	}
}
