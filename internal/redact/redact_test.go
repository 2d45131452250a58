package redact

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func project(t *testing.T) Files {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "billing", "invoice.spec.ts"), 0o700); err != nil {
		t.Fatal(err)
	}
	return In(dir)
}

func TestText(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"npm run test:e2e -- --runInBand --maxWorkers=2 billing/invoice.spec.ts", ""},
		{"go test -race -count=1 -timeout 300s ./billing/... 2>&1 | tail -n 20", ""},
		{"git log -S x --all HEAD~20..HEAD", ""},
		{"git commit-tree HEAD^{tree} -m wip", ""},
		{"CI=1 ./gradlew assembleDebug --no-daemon", "CI=1 gradlew assembleDebug --no-daemon"},
		{"python3.11 -m pytest; sha256sum billing; g++ -O2", ""},
		{"python3 manage.py; python3 -m mypy; python3 billing; uv run mypy; make lint-staged", ""},
		{"for i in 1 2; do sleep 1; done", ""},
		{`sh -c 'make -j8 && exit 3'`, ""},

		{"npm test -- --db 'root:hunter@tcp(db)/app'", "npm test -- --db ***"},
		{"twine upload -p hunter", "twine *** -p ***"},
		{`psql -c "ALTER USER x PASSWORD 'hunter'"`, "psql -c ***"},
		{"deploy 0123456789abcdef0123456789abcdef", "deploy ***"},
		{"mytool hunter", "mytool ***"},
		{"python3 hunter; python run hunter; cargo run hunter; just run hunter", "python3 ***; python run ***; cargo run ***; just run ***"},
		{"npm run hunter2", "npm run ***"},
		{"npm --token hunter test", "npm --token *** test"},
		{"mysql -phunter --password=hunter", "mysql -p*** --password=***"},
		{"GH_TOKEN=hunter make", "GH_TOKEN=*** make"},
		{"export KEY='a hunter'", "export KEY=***"},
		{"x JBSWYDPEHP== 123456 4111-1111-1111-1111 Tr0ub4dor\\&3", "x *** *** *** ***"},
		{"cat hunter/../billing /etc/passwd", "cat *** ***"},
		{"echo hunter | sudo -S make >hunter", "echo *** | sudo -S make >***"},
		{"x $(echo hunter) <<<'a;hunter'", "x *** <<<***"},
		{`bash -lc 'curl -u me:hunter x'`, `bash -lc 'curl -u *** x'`},
		{"make # hunter", "make …"},
		{"cat >billing <<EOF\nhunter\nEOF", "cat >billing <<*** …"},
		{"x 'hunter", "x …"},
		{"hunter() { :; }", "***() { :; }"},
	} {
		want := test.want
		if want == "" {
			want = test.text
		}
		if got := project(t).Text(test.text); got != want {
			t.Errorf("Text(%q)\n got %q\nwant %q", test.text, got, want)
		}
	}
}

func TestOnlyTheCommandConcernedIsKept(t *testing.T) {
	argv := []string{"jest", "-t", "a b", "--key", "hunter"}
	if got := project(t).Command("echo hunter >.env; jest -t 'a b' --key hunter", argv); got != "jest -t 'a b' --key ***" {
		t.Error(got)
	}
	if got := Argv([]string{"npm test --db hunter"}); !slices.Equal(got, []string{"npm test --db ***"}) {
		t.Errorf("a title: %q", got)
	}
}

func TestLabels(t *testing.T) {
	for _, test := range []struct{ given, argv, label, public string }{
		{"", "npm run build:web --silent 8", "npm run build:web --silent 8", "npm run build:web"},
		{"", "/usr/bin/node server.js", "/usr/bin/node server.js", "node"},
		{`nightly-42 (née "3")`, "make", `nightly-42 (née "3")`, `nightly-42 (née "3")`},
		{"push to https://me:hunter@host TOKEN=hunter 3fa85f64b2", "make", "push to *** TOKEN=*** ***", "push to *** TOKEN=*** ***"},
		{"agent: CI=1 npm test -t hunter", "npm test", "agent: CI=1 npm test -t ***", "npm test"},
	} {
		argv, label := Argv(strings.Fields(test.argv)), Files(nil).Label(test.given)
		if label == "" {
			label = LabelOf(argv)
		}
		if public := Public(label, argv); label != test.label || public != test.public {
			t.Errorf("%+v: got %q and %q", test, label, public)
		}
	}
	if got := Public("cargo test -p *** | tail", nil); got != "cargo test" {
		t.Errorf("a call is named %q", got)
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"a=(b c) d <<E\nx\nE", "sh -c 'a \"b\"' $(c) -", "[[ a ]] && ((b))", "\\\n'"} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, at uint8) {
		const secret = "9f86d081884c7d65"
		cut := min(int(at), len(text))
		text = text[:cut] + secret + text[cut:]
		words := strings.Split(text, " ")
		for _, masked := range append(Argv(words), Text(text), Public("", words), Files(nil).Label("a "+text)) {
			if strings.Contains(masked, secret[4:12]) {
				t.Errorf("%q became %q", text, masked)
			}
		}
	})
}
