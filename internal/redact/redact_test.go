package redact

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestText(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"git log -S x --all", ""},
		{"git log -c --format=%H a.txt", ""},
		{"bash -c 'A=1 make'", ""},
		{"git clone git@example.com:a/b.git", ""},
		{"git clone https://example.com/@scope/b.git", ""},
		{"git clone https://me:hunter2@example.com/a", "git clone https://***@example.com/a"},
		{"git clone https://hunter2@example.com/@a", "git clone https://***@example.com/@a"},
		{"git clone 'https://me:hun/ter@2@example.com/a'", "git clone 'https://***@example.com/a'"},
		{`git fetch "https://example.com/a?token=hunter2" main`, `git fetch "https://example.com/a?***" main`},
		{"git -c http.extraHeader=hunter2 log", "git -c http.extraHeader=*** log"},
		{"git -c http.extraHeader='Bearer hunter2' log", "git -c http.extraHeader=*** log"},
		{`git -c "http.extraHeader=Bearer hunter2" log`, `git -c "http.extraHeader=***" log`},
		{`git -c a.b=Bearer\ hunter2 log`, `git -c a.b=*** log`},
		{`git -c a.b=$(echo hunter2); ls`, `git -c a.b=***; ls`},
		{"git -c \\\n a.b=hunter2 log", "git -c \\\n a.b=*** log"},
		{`sh -c "git -c a.b=\"x hunter2\" log"`, `sh -c "git -c a.b=*** log"`},
		{`sh -c 'git -c "a.b=x hunter2" log'`, `sh -c 'git -c "a.b=***" log'`},
		{"git clone --config=a.b=hunter2 -ca.b=hunter2 --config a.b=hunter2 x", "git clone --config=a.b=*** -ca.b=*** --config a.b=*** x"},
		{"git -c url.https://me:hunter2@example.com/.insteadOf=x log", "git -c url.https://***@example.com/.insteadOf=*** log"},
		{"GH_TOKEN=hunter2 CI=1 git log", "GH_TOKEN=*** CI=1 git log"},
	} {
		want := test.want
		if want == "" {
			want = test.text
		}
		if got := Text(test.text); got != want {
			t.Errorf("Text(%q)\n got %q\nwant %q", test.text, got, want)
		}
	}
}

func TestArgv(t *testing.T) {
	got := Argv([]string{"git", "-c", "a.b=x' hunter2", "-ca.b=x hunter2", "-c", "flag", "https://me:hunter2@example.com", "git -c a.b=hunter2 log"})
	want := []string{"git", "-c", "a.b=***", "-ca.b=***", "-c", "flag", "https://***@example.com", "git -c a.b=*** log"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

// Records pass through the spool and then the daemon, and execs are compared
// with them, so a second pass must change nothing.
func TestSecretsGoAndStayGone(t *testing.T) {
	word := rapid.SampledFrom([]string{
		"git", "log", "-S", "x", "&&", "a=b", "'two words'", "https://example.com/a",
		"-c a.b=hunter2", "-c 'a.b=x hunter2'", `-c a.b="x hunter2"`, "https://me:hunter2@example.com", "API_KEY=hunter2",
	})
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(word).Draw(t, "words")
		once := Text(strings.Join(words, " "))
		if strings.Contains(once, "hunter2") || Text(once) != once {
			t.Fatalf("%q, then %q", once, Text(once))
		}
		if argv := Argv(words); strings.Contains(strings.Join(argv, " "), "hunter2") || !slices.Equal(Argv(argv), argv) {
			t.Fatalf("%q, then %q", argv, Argv(argv))
		}
	})
}
