//go:build unix

package containers

import (
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

// A scene is the clients of one engine. Each is written "SESSION DIR ARGV...", with "-" for the user and for a directory that we may not see.
type scene struct {
	*judge
	clients  []client
	sessions map[proc.Process]string
}

func newScene(early ...string) *scene {
	s := &scene{sessions: map[proc.Process]string{}}
	s.add(early...)
	s.judge = newJudge(func(p proc.Process) Owner { return Owner{Session: s.sessions[p]} }, s.clients)
	return s
}

func (s *scene) add(lines ...string) {
	for _, line := range lines {
		words := strings.Fields(line)
		p := proc.Process{PID: len(s.sessions) + 1}
		s.sessions[p] = strings.TrimPrefix(words[0], "-")
		s.clients = append(s.clients, client{Process: p, program: programs[words[2]], argv: words[2:], dir: strings.TrimPrefix(words[1], "-"), reaches: !strings.Contains(line, "--host")})
	}
}

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// run makes and starts a container, and returns its session with "+" if it is detached.
func (s *scene) run(c subject) string {
	s.making(c, s.clients, noon)
	if s.pending[c.ID] != nil {
		s.starting(c, s.clients, noon)
	}
	return s.verdict(c, noon.Add(time.Second))
}

func (s *scene) verdict(c subject, at time.Time) string {
	_, by := s.started(c.ID, at)
	if by.detaches && by.owner.Session != "" {
		return by.owner.Session + "+"
	}
	return by.owner.Session
}

var (
	plain    = subject{ID: "abc123", Name: "db", Image: "postgres"}
	composed = subject{ID: "def456", Name: "shop-db-1", Image: "postgres", Dir: "/no/shop"}
	tested   = subject{ID: "fed789", Name: "eager_bose", Image: "postgres", TestRun: "first"}
)

func TestWhoseAContainerIs(t *testing.T) {
	for _, test := range []struct {
		subject       subject
		clients, want string
	}{
		{plain, "a / docker run --rm postgres", "a"},
		{plain, "a / docker container run -itd postgres:latest", "a+"},
		{plain, "a / docker run postgres ls -d", "a"},
		{plain, "a / docker run --name=db --detach postgres", "a+"},
		{subject{ID: "1", Name: "postgres", Image: "postgres"}, "a / docker run --name postgres -d postgres", "a+"},
		{subject{ID: "1", Image: "docker.io/library/postgres:latest"}, "a / podman run postgres", "a"},
		{plain, "a / docker run postgres; - / code; - / docker logs -f postgres; b / docker run redis", "a"},
		{plain, "a / docker run --name db postgres; - / docker run --name other postgres", "a"},
		{plain, "a / docker run postgres; a / docker run postgres", "a"},
		{plain, "a / docker run postgres; - / docker run postgres", ""},
		{plain, "- / docker run postgres; a / docker run postgres", ""},
		{plain, "a / docker run postgres; b / docker run postgres", ""},
		{plain, "a / docker --host tcp://far run postgres", ""},
		{plain, "a / docker run gres", ""},
		{plain, "a / docker exec web npm run postgres", ""},
		{plain, "a / docker create postgres", ""},
		{plain, "a / docker start db", ""},
		{plain, "a / node test.js", ""},
		{plain, "a /no/shop docker-compose up", ""},

		{composed, "a /no/shop docker compose up -d; a /no/shop docker-compose compose up -d", "a+"},
		{composed, "a /no/shop/api docker-compose up --wait", "a+"},
		{composed, "a /no docker-compose -f shop/dev.yaml up", "a"},
		{composed, "a / docker-compose --project-directory /no/shop run db", "a"},
		{composed, "a /no/shop docker-compose up; - /no/shop docker-compose logs -f; b /no/shop2 docker-compose up", "a"},
		{composed, "a /no/shop docker-compose up; - /no/shop docker-compose up -d", ""},
		{composed, "a /no/shop docker-compose up; - - docker-compose up -d", ""},
		{composed, "a /no/shop docker-compose -f ../other/compose.yaml up", ""},

		{tested, "a / java Tests; - / docker ps", "a"},
		{tested, "a / java Tests; - / java Tests", ""},
		{tested, "a / docker start eager_bose", ""},
	} {
		s := newScene()
		s.add(strings.Split(test.clients, "; ")...)
		if got := s.run(test.subject); got != test.want {
			t.Errorf("%s among %q is of %q, want %q", test.subject.Name, test.clients, got, test.want)
		}
	}
}

func TestAClientIsServedOnce(t *testing.T) {
	again := func(c subject, testRun string) subject {
		c.ID, c.TestRun = c.ID+"+", testRun
		return c
	}
	want := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("it is of %q, want %q", got, want)
		}
	}
	s := newScene()
	s.add("a / docker run postgres")
	want(s.run(plain), "a")
	want(s.run(again(plain, "")), "")
	s.add("b / docker run postgres")
	want(s.run(again(again(plain, ""), "")), "b")

	// Which of two was served is not known, also once the other has left.
	s = newScene()
	s.add("a / docker run postgres", "- / docker run postgres")
	want(s.run(plain), "")
	s.clients = s.clients[:1]
	want(s.run(again(plain, "")), "")

	want(newScene("a / docker run postgres").run(plain), "")

	s = newScene()
	s.add("a / java Tests")
	want(s.run(tested), "a")
	want(s.run(again(tested, "second")), "")
	s.add("- / code")
	want(s.run(again(tested, "first")), "a")
}

func TestTheUsersTestsMayBeBetweenTwoRequests(t *testing.T) {
	s := newScene()
	s.add("a / python watch.py")
	s.making(tested, s.clients, noon)
	s.add("- / node tests.js")
	s.starting(tested, s.clients, noon)
	if got := s.verdict(tested, noon.Add(time.Second)); got != "" {
		t.Errorf("it is of %q", got)
	}
}

func TestALookAfterTheStartCountsForNothing(t *testing.T) {
	s := newScene()
	s.add("a /no/shop docker-compose up")
	s.making(composed, s.clients, noon)
	if got := s.verdict(composed, noon.Add(-time.Millisecond)); got != "" {
		t.Errorf("it is of %q", got)
	}
}

func TestASessionsContainerIsOfWhoeverStartsItAgain(t *testing.T) {
	for line, want := range map[string]string{
		"b / docker start db": "b+", "b / docker start -ai abc": "b", "b / docker start other": "", "- / docker start db": "", "b / docker run postgres": "",
	} {
		s := newScene()
		s.add(line)
		s.starting(plain, s.clients, noon)
		if got := s.verdict(plain, noon.Add(time.Second)); got != want {
			t.Errorf("after %q it is of %q, want %q", line, got, want)
		}
	}
}

func TestRyukIsNoPartOfATestRun(t *testing.T) {
	labels := map[string]string{"org.testcontainers.sessionId": "first"}
	ordinary := subjectOf("1", labels)
	labels["org.testcontainers.ryuk"] = "true"
	if ryuk := subjectOf("2", labels); ordinary.TestRun != "first" || ryuk.TestRun != "" {
		t.Errorf("%+v, %+v", ordinary, ryuk)
	}
}
