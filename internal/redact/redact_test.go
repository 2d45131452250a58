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

		{`npm test -- --api-key="hunter2" --watch`, `npm test -- --api-key=*** --watch`},
		{`x --token hunter2 --authToken 'a hunter2'; ls`, `x --token *** --authToken '***'; ls`},
		{"x --password \\\n hunter2", "x --password \\\n ***"},
		{"docker run --env=db_password=hunter2 -u 1000:1000 -p 80:80 x", "docker run --env=db_password=*** -u 1000:1000 -p 80:80 x"},
		{"mvn -Dsonar.token=hunter2 verify", "mvn -Dsonar.token=*** verify"},
		{"mysql -phunter2 db; mkdir -p dir", "mysql -p*** db; mkdir -p dir"},
		{"curl -u me:hunter2 x", "curl -u *** x"},
		{"curl -su me:hunter2 x; curl -ume:hunter2 x", "curl -su *** x; curl -u*** x"},
		{"curl -H 'Token: hunter2' x", "curl -H 'Token: ***' x"},
		{"npm config set //host/:_authToken hunter2", "npm config set //host/:_authToken ***"},
		{`curl -H 'Authorization: Basic hunter2' -H "X-Api-Key: hunter2" x`, `curl -H 'Authorization: ***' -H "X-Api-Key: ***" x`},
		{`curl -d '{"user":"me","password": "hunter2"}' x`, `curl -d '{"user":"me","password": "***"}' x`},
		{"x ghp_" + strings.Repeat("hunter2", 5) + " y", "x *** y"},
		{"x q7Lm2Xv9RtB4nK8sWd1Zp/6Hc3JyF5aG y", "x *** y"},
		{"x '-----BEGIN KEY-----\nhunter2\n-----END KEY-----' y", "x '***' y"},
		{"cat >.env <<'EOF'\nA=hunter2\nB=hunter2\nEOF\nnpm test", "cat >.env <<'EOF'\n***\nEOF\nnpm test"},
		{"cat <<A <<-B\nhunter2\nA\n\thunter2\n\tB", "cat <<A <<-B\n***\nA\n***\n\tB"},
		{"sh -c 'cat <<E\nEND hunter2\nE' x", "sh -c 'cat <<E\n***\nE' x"},
		{"cat <<EOF\nhunter2, and cut", "cat <<EOF\n***\n"},
		{"login <<< 'a hunter2'", "login <<< '***'"},

		{"jest --passWithNoTests src --max-tokens 5 --author me --token-file f", ""},
		{"git commit -m 'auth: fix the token' && npm run test:token:unit", ""},
		{"git show 0123456789abcdef0123456789abcdef01234567:src/Http2Server/README.md", ""},
		{"go test -run TestS3UploadRetriesAfterHTTP503 ./...", ""},
		{"echo $((1<<4))\nls", ""},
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

func TestCommand(t *testing.T) {
	for _, test := range []struct {
		text string
		argv []string
		want string
	}{
		{"echo hunter2 | sudo -S make install", nil, "echo …"},
		{`git log -S "$word"`, []string{"git", "log", "-S", `"$word"`}, `git log -S "$word"`},
		{"echo hunter2 >.env; A=hunter2 jest -t 'a b' --key hunter2", []string{"jest", "-t", "a b", "--key", "hunter2"}, "jest -t 'a b' --key ***"},
		{"A=hunter2 jest", []string{"jest"}, "jest"},
		{"cat >.env <<EOF\nhunter2\nEOF", nil, "cat …"},
	} {
		if got := Command(test.text, test.argv); got != test.want {
			t.Errorf("Command(%q)\n got %q\nwant %q", test.text, got, test.want)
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
		"--token hunter2", "--api-key='x hunter2'", "-H 'Cookie: a=hunter2'", "cat <<EOF\nhunter2\nEOF\n",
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
