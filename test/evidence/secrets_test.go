//go:build linux

package evidence

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// secrets makes random ones of every usual look, and finds any eight characters of them again.
type secrets struct {
	*rand.Rand
	pieces map[string]string // to the command that had it
}

const pieceSize = 8

// everywhere returns the command with a new secret at each position: as a word of its own, and as part of one.
func (s secrets) everywhere(command string) (commands [][]string) {
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphabets := []string{digits + "abcdef", digits + lower + upper, digits + lower + upper + "+/_", lower, upper + "234567", digits, lower + digits + "!#%&*; '"}
	shapes := []string{"@", "@", "@", "--db=@", "-p@", "KEY=@", "root:@@tcp(db)/app", "https://me:@@host/", "PASSWORD '@'", "src/@", `{"a":"@"}`, "--@"}
	words := strings.Fields(command)
	for at := range len(words) + 1 {
		alphabet, secret := alphabets[s.IntN(len(alphabets))], make([]byte, 16+s.IntN(25))
		for i := range secret {
			secret[i] = alphabet[s.IntN(len(alphabet))]
		}
		argv := slices.Insert(slices.Clone(words), at, strings.Replace(shapes[s.IntN(len(shapes))], "@", string(secret), 1))
		for i := range len(secret) - pieceSize {
			s.pieces[string(secret[i:i+pieceSize])] = display.Command(argv)
		}
		commands = append(commands, argv)
	}
	return commands
}

func (s secrets) absent(t *testing.T, where, text string) {
	t.Helper()
	for i := range len(text) - pieceSize {
		if command, found := s.pieces[text[i:i+pieceSize]]; found {
			t.Errorf("%s has the secret of %s: %q", where, command, text[max(i-100, 0):min(i+100, len(text))])
			return
		}
	}
}

func (s secrets) absentFromFiles(t *testing.T, dir string) {
	t.Helper()
	testutil.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // the daemon may just have removed it
			s.absent(t, path, string(data))
		}
		return err
	}))
}

func withFakePrograms(t *testing.T, script string) *testutil.Env {
	e := testutil.New(t)
	e.Config("admission.resources.build.capacity = 1\n[[guard.deny]]\npattern = \"terraform *\"\n")
	for _, name := range []string{"npm", "twine", "psql", "make", "terraform"} {
		e.Write("bin/"+name, "#!/bin/sh\n"+script+"\n")
	}
	e.Vars[0] = "PATH=" + filepath.Join(e.Dir, "bin") + ":" + strings.TrimPrefix(e.Vars[0], "PATH=")
	return e
}

func TestNoSecretIsStoredOrReported(t *testing.T) {
	t.Parallel()
	s, e := secrets{rand.New(rand.NewPCG(1, 0)), map[string]string{}}, withFakePrograms(t, "sleep 0.15")
	e.Bash("git init -q")
	session, plain := e.Harness(), startHarness(t, e, e.Dir)
	for _, command := range []string{"npm run test -- --db", "twine upload -p", "psql -c", "make", "sh -c make"} {
		for _, argv := range s.everywhere(command) {
			session.Run(display.Command(argv))
			e.Run(append([]string{"admission", "run", "--resource", "build", "--"}, argv...)...)
			plain.ask(display.Command(argv) + " <<" + display.Command(argv[len(argv)-1:]) + " (") // a fault
		}
	}
	for _, command := range []string{"make", "npm test"} {
		for _, argv := range s.everywhere(command) {
			text := display.Command(argv)
			session.Run("cat >.env <<EOF\n" + text + "\nEOF\necho " + text + " | make; " + text + " # " + text)
			e.Run("own", "--label", "agent: "+text, "--", "sh", "-c", text)
		}
	}

	// With no tollrund beside it, a hook leaves its records in the spool.
	alone := testutil.New(t)
	alone.Finish(alone.Command("cp", e.Tollrun, "."))
	spooling := startShell(t, alone, alone.Dir)
	spooling.ok("PATH=" + alone.Dir)
	for _, command := range []string{"git -C . commit-tree HEAD -m", "terraform apply"} {
		for _, argv := range s.everywhere(command) {
			text := display.Command(argv)
			plain.before(text).run().after()
			plain.before("cd " + display.Command(argv[len(argv)-1:]) + "; " + text + "; " + text + " x").run().after()
			plain.before("TOLLRUN_ALLOW_COMMIT_TREE=1 " + text).run().after()
			spooling.ask(text)
		}
	}

	shown := e.Bash("tollrun jobs --all --json; tollrun report --json; tollrun status --json; tollrun top --json; tollrun audit; tollrun audit --export -").Stdout
	wantWords(t, shown, "npm run test -- *** --db", "git -C . commit-tree HEAD -m", "terraform apply", `"kind":"fault"`, `"kind":"override"`, `"session": "`)
	s.absent(t, "the output", shown)
	s.absentFromFiles(t, e.Home.State)
	if spooled, _ := os.ReadDir(alone.Home.Spool()); len(spooled) == 0 {
		t.Error("nothing was spooled")
	}
	s.absentFromFiles(t, alone.Home.State)
}

func TestAPeerReadsNoArgumentInAnyReply(t *testing.T) {
	t.Parallel()
	const harmless = "--runInBand" // so it is stored
	e := withFakePrograms(t, "sleep 0.15")
	e.Bash("git init -q")
	owner, peer := e.Harness(), e.Harness()
	for _, command := range []string{"npm test", "terraform apply", "git commit-tree HEAD", "TOLLRUN_ALLOW_COMMIT_TREE=1 git commit-tree HEAD"} {
		words := strings.Fields(command)
		owner.Run(command + " " + harmless)
		owner.Run(strings.Join(slices.Insert(words, len(words)-1, harmless), " "))
	}
	e.Write("large.pl", `$x = "x"; $x x= 80 << 20; sleep 600`)
	wantWords(t, owner.Run("tollrun own --deadline 2s -- perl large.pl "+harmless).Output, "deadline")
	// With no hook, a server takes its label from the process that listens.
	e.Write("serve.pl", "use IO::Socket::INET; $s = IO::Socket::INET->new(Listen => 1, LocalAddr => '127.0.0.1'); sleep 600")
	e.Write("start.sh", "perl serve.pl "+harmless+"; true")
	owner.Start("tollrun session -- sh -c 'sh start.sh; true'")
	e.AwaitJob("the server's label", func(j protocol.Job) bool { return strings.HasPrefix(j.Label, "perl") && j.Command != nil })

	const ask = `for what in status 'status --line' 'top --json' 'jobs --all --json' 'report --json' audit 'audit --export -'; do tollrun $what; done
		for id in $(tollrun jobs --all --json | sed -n 's/.*"id": "\(.*\)".*/\1/p'); do tollrun job show --json $id; done`
	seen := peer.Run(ask).Output
	wantWords(t, seen, `"npm test"`, `"perl"`, "terraform apply", "git commit-tree", `"kind":"override"`, `"outcome": "deadline"`, `"transitions"`)
	log, err := os.ReadFile(e.Home.AgentLog())
	testutil.Must(t, err)
	for line := range strings.Lines(seen + string(log)) {
		if strings.Contains(line, harmless) {
			t.Errorf("a peer reads: %s", line)
		}
	}
	wantWords(t, owner.Run("tollrun audit").Output, "terraform apply "+harmless)
	wantWords(t, e.Run("report", "--json").Stdout, "npm test "+harmless)
}

func TestOnlyItsOwnerReadsALiveJobsCommand(t *testing.T) {
	t.Parallel()
	const command = "npm test -- --runInBand --db root:hunter@db/app"
	e := withFakePrograms(t, "until [ -e go ]; do sleep 0.05; done")
	owner, peer := e.Harness(), e.Harness()
	call := owner.Start(command)
	job := e.AwaitJob("the check", func(j protocol.Job) bool {
		return j.State == protocol.Running && len(j.Label) > 0 && j.Kind == protocol.Admitted
	})
	show := "tollrun job show " + job.ID
	testutil.Eventually(t, "a person to see the command", func() bool { return strings.Contains(e.Bash(show).Stdout, command) })
	wantWords(t, owner.Run(show).Output, command)

	seen := peer.Run(show + "; tollrun status; tollrun jobs --all --json; tollrun admission status --json; tollrun admission run --resource build --wait 0 -- true").Output
	wantWords(t, seen, `"npm test"`)
	if strings.Contains(seen, "hunter") || strings.Contains(seen, "runInBand") {
		t.Errorf("a peer reads:\n%s", seen)
	}
	e.Write("go", "")
	call.Wait()
}
