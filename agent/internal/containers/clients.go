//go:build unix

package containers

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/proc"
)

// A subject is a container, as far as that tells who could have asked for it.
type subject struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Image string `json:"image"`
	// Dir is the directory of its Compose project.
	Dir string `json:"dir,omitempty"`
	// TestRun is the id that Testcontainers gives all containers of one run.
	TestRun string `json:"test_run,omitempty"`
}

// subjectOf reads an event's attributes, which include the container's labels.
func subjectOf(id string, attributes map[string]string) subject {
	s := subject{ID: id, Name: attributes["name"], Image: attributes["image"], Dir: attributes["com.docker.compose.project.working_dir"]}
	// Ryuk cleans up after Testcontainers, at times for several runs, and then ends by itself.
	if attributes["org.testcontainers.ryuk"] != "true" {
		s.TestRun = cmp.Or(attributes["org.testcontainers.sessionId"], attributes["org.testcontainers.session-id"])
	}
	return s
}

// A program is a way to talk to an engine.
type program int

const (
	library     program = iota // any other process with a connection
	commandLine                // docker or podman
	compose
)

// programs are by the name of a process. `docker compose` runs docker-compose.
var programs = map[string]program{"docker": commandLine, "podman": commandLine, "podman-remote": commandLine, "docker-compose": compose}

// A step is what an engine does with a container at a client's request.
type step int

const (
	making step = 1 << iota
	starting
)

// verbs has what each subcommand can ask for. Those that ask for nothing are
// listed where another verb may follow them, as in `docker exec web npm run dev`.
var verbs = map[program]map[string]step{
	commandLine: {"run": making | starting, "create": making, "start": starting, "restart": starting, "exec": 0, "compose": 0},
	compose: {
		"up": making | starting, "run": making | starting, "watch": making | starting, "scale": making | starting,
		"create": making, "start": starting, "restart": starting, "exec": 0,
	},
}

// A client is a process that may be talking to an engine.
type client struct {
	proc.Process
	program program
	argv    []string
	dir     string // empty if we may not look
	// reaches is whether it is known to use this engine. Any client can cast doubt, but only such a one can own.
	reaches bool
}

// asks returns what the client's subcommand can ask for, and the words before and after that.
func (c client) asks() (steps step, before, after []string) {
	for i, word := range c.argv {
		if steps, known := verbs[c.program][word]; known {
			return steps, c.argv[:i], c.argv[i+1:]
		}
	}
	return 0, nil, nil
}

// makesOne is true of `docker run`, which is done asking once it has its container.
func (c client) makesOne() bool {
	steps, _, _ := c.asks()
	return c.program == commandLine && steps&making != 0
}

// detaches reports whether the client asks the container to run on without it.
func (c client) detaches(s subject) bool {
	steps, _, options := c.asks()
	for i, word := range options {
		if c.makesOne() && s.hasImage(word) && (i == 0 || options[i-1] != "--name") {
			options = options[:i] // the rest is the container's command
			break
		}
	}
	has := func(letter, name string) bool {
		return slices.ContainsFunc(options, func(word string) bool {
			letters, short := strings.CutPrefix(word, "-")
			return word == name || word == name+"=true" || short && !strings.HasPrefix(letters, "-") && strings.Contains(letters, letter) && len(letters) <= 4
		})
	}
	if steps == starting {
		return !has("a", "--attach")
	}
	return has("d", "--detach") || slices.Contains(options, "--wait")
}

// couldAsk reports whether anything that we know of the client rules it in.
func (c client) couldAsk(what step, s subject) bool {
	steps, before, after := c.asks()
	switch {
	case c.program == library:
		return s.TestRun != ""
	case steps&what == 0:
		return false
	case c.program == compose:
		return s.Dir != "" && c.worksOn(s.Dir, before)
	case c.makesOne():
		names := values(after, "--name")
		return slices.ContainsFunc(after, s.hasImage) && (len(names) == 0 || slices.Contains(names, s.Name))
	}
	return slices.ContainsFunc(after, func(word string) bool { return word == s.Name || word != "" && strings.HasPrefix(s.ID, word) })
}

// hasImage allows for Podman, which reports `postgres` as docker.io/library/postgres:latest.
func (s subject) hasImage(word string) bool {
	return strings.HasSuffix("/"+strings.TrimSuffix(s.Image, ":latest"), "/"+strings.TrimSuffix(word, ":latest"))
}

// worksOn reports whether Compose, with these options, could have a project's directory.
func (c client) worksOn(project string, options []string) bool {
	if c.dir == "" {
		return true
	}
	resolve := func(path string) string {
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.dir, path)
		}
		real, _ := filepath.EvalSymlinks(path)
		return cmp.Or(real, path)
	}
	project = resolve(project)
	if dirs := values(options, "--project-directory"); len(dirs) > 0 {
		return resolve(dirs[0]) == project
	}
	if files := values(options, "-f", "--file"); len(files) > 0 {
		return resolve(filepath.Dir(files[0])) == project
	}
	// It looks for its file in its directory, and then above.
	return strings.HasPrefix(c.dir+"/", project+"/")
}

// values finds what follows an option, as a word of its own or after "=".
func values(words []string, options ...string) (found []string) {
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		switch {
		case !slices.Contains(options, name):
		case joined:
			found = append(found, value)
		case i+1 < len(words):
			found = append(found, words[i+1])
		}
	}
	return found
}
