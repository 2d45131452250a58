package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestLearnedSizesSurviveEveryMigration(t *testing.T) {
	for fixture, program := range map[string]string{"d2bccb2": "echo", "format-2": "true", "201b590": "awk"} {
		dir, path := filepath.Join("../../../test/stored/testdata", fixture), filepath.Join(t.TempDir(), "tollrun.db")
		released, err := os.ReadFile(filepath.Join(dir, "tollrun.db"))
		testutil.Must(t, err)
		testutil.Must(t, os.WriteFile(path, released, 0o600))
		listing, err := os.ReadFile(filepath.Join(dir, "jobs.json"))
		testutil.Must(t, err)
		var jobs []protocol.Job
		testutil.Must(t, json.Unmarshal(listing, &jobs))

		s, err := Open(path, func(err error) { t.Error(err) })
		testutil.Must(t, err)
		defer s.Close()
		var size int64
		for _, j := range jobs {
			if j.Command[0] == program && size == 0 {
				work := job.Work{
					UID: j.UID, ProjectRoot: j.ProjectRoot, Dir: j.Dir, Argv: protocol.DigestArgv(j.Command),
					Form: classifier.FormOf(j.Command, j.Dir, j.Dir).Digest(),
				}
				if j.Worktree != "" {
					work.Repository = filepath.Join(j.Worktree, ".git")
				}
				past, err := s.Past(work)
				testutil.Must(t, err)
				size = past.History.Size
			}
		}
		if size == 0 || s.Problem != "" {
			t.Errorf("%s has lost the size of %s. %s", fixture, program, s.Problem)
		}
	}
}

func TestTheCommandsInOldSentencesAreMasked(t *testing.T) {
	for _, sentence := range []string{
		"was killed. Its largest process was `node x --db a:hunter@tcp(db)` (pid 7, last seen with 1 GiB, among 2 processes). To allow more, raise it",
		`job abcdefgh (npm test --db a:hunter@tcp(db)/x) waited 2m for its turn, behind job ijklmnop "twine -p \"hunter\"" of codex`,
		`job abcdefgh (npm test hunter) was paused for 5s (for memory). The command itself was not slow`,
	} {
		masked := maskSentence(sentence)
		if strings.Contains(masked, "hunter") || masked[:12] != sentence[:12] || !strings.HasSuffix(masked, sentence[len(sentence)-8:]) {
			t.Errorf("%s\nbecame %s", sentence, masked)
		}
	}
}

func TestNewsThatWaitsIsMaskedAndKept(t *testing.T) {
	body, err := maskNews([]byte(`{"news":[{"owner":"a","stopped":{"id":"j","label":"npm test \u003chunter"}},{"owner":"b","message":"job j (make A=hunter) was paused for 1s"}]}`))
	const want = `{"news":[{"owner":"a","stopped":{"id":"j","label":"npm test \u003c***"}},{"owner":"b","message":"job j (make A=***) was paused for 1s"}]}`
	if err != nil || string(body) != want {
		t.Errorf("%s, %v", body, err)
	}
}
