package store

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/repo"
	"github.com/tollrun/tollrun/internal/verdict"
)

// maskCommands makes format 4. Earlier ones kept every word of a command that no pattern took for a
// secret, and format 2 filed sizes under a key that nothing looks up any more.
func maskCommands(tx *sql.Tx) error {
	const size = `UPDATE jobs SET body = json_set(body, '$.run.history.Size', body -> '$.run.size')
		WHERE live AND json_valid(body) AND body -> '$.run.size' NOT NULL AND body -> '$.run.history' IS NULL`
	return errors.Join(execute(tx, size),
		eachBody(tx, "jobs", "seq", func(body []byte) ([]byte, error) { return maskJobRow(tx, body) }),
		eachBody(tx, "evidence", "seq", maskEvidence),
		eachBody(tx, "state", "name", maskNews),
		execute(tx, "UPDATE jobs SET command = iif(json_valid(body), coalesce(body ->> '$.job.label', ''), '')"))
}

func execute(tx *sql.Tx, statement string) error {
	_, err := tx.Exec(statement)
	return err
}

// eachBody replaces the body of each row. One that is no JSON is emptied: no release could read it, and it cannot be masked.
func eachBody(tx *sql.Tx, table, key string, change func(body []byte) ([]byte, error)) error {
	update, err := tx.Prepare("UPDATE " + table + " SET body = ? WHERE " + key + " = ?")
	if err != nil {
		return err
	}
	defer update.Close()
	rows, err := tx.Query("SELECT " + key + ", body FROM " + table + " NOT INDEXED")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id string
		var body []byte
		if err := rows.Scan(&id, &body); err != nil {
			return err
		}
		if !json.Valid(body) {
			body = nil
		} else if body, err = change(body); err != nil {
			return err
		}
		if _, err := update.Exec(string(body), id); err != nil {
			return err
		}
	}
	return rows.Err()
}

// An object is JSON of which only some fields are changed.
type object map[string]json.RawMessage

// edit changes one field, if it is there and of that type.
func edit[Value object | []object | string | []string](o object, name string, change func(Value) Value) {
	var value Value
	if json.Unmarshal(o[name], &value) == nil {
		o[name], _ = json.Marshal(change(value)) // it came from JSON
	}
}

// storedCommand is what a job's facts say of its command.
type storedCommand struct {
	job.User
	Kind        protocol.Kind `json:"kind"`
	Label       string        `json:"label"`
	Command     []string      `json:"command"`
	Dir         string        `json:"dir"`
	ProjectRoot string        `json:"project_root"`
}

func maskJobRow(tx *sql.Tx, body []byte) ([]byte, error) {
	var row object
	var c storedCommand
	if json.Unmarshal(body, &row) != nil || json.Unmarshal(row["job"], &c) != nil {
		return body, nil //nolint:nilerr // it has no command
	}
	err := moveSize(tx, c)
	edit(row, "job", maskJob)
	edit(row, "life", func(life object) object {
		edit(life, "cause", func(cause object) object {
			edit(cause, "explanation", maskSentence)
			return cause
		})
		return life
	})
	body, encodeErr := json.Marshal(row)
	return body, errors.Join(err, encodeErr)
}

func maskJob(facts object) object {
	var c storedCommand
	if body, err := json.Marshal(facts); err != nil || json.Unmarshal(body, &c) != nil {
		return nil
	}
	files := filesOf(c.UID, c.Container, c.Dir)
	argv := files.Argv(c.Command)
	edit(facts, "command", func([]string) []string { return argv })
	edit(facts, "label", func(label string) string {
		switch {
		case len(argv) == 0: // a session's call
			return files.Text(label)
		case label == redact.LabelOf(c.Command) || strings.Contains(label, redact.Mask) && strings.HasPrefix(label, c.Command[0]+" "):
			return redact.LabelOf(argv)
		}
		return files.Label(label)
	})
	edit(facts, "explanation", maskSentence)
	delete(facts, "redacted")
	return facts
}

// filesOf knows none of another user's files, or a container's.
func filesOf(uid int, container, dir string) redact.Files {
	if uid != os.Geteuid() || container != "" {
		return nil
	}
	return redact.In(dir)
}

// maskSentence masks the commands that a sentence quotes: a job's label, its largest process, and the labels of holders.
func maskSentence(text string) string {
	if part := ownLabel.FindStringSubmatch(text); part != nil {
		text = part[1] + redact.Text(part[2]) + part[3]
	}
	if before, rest, found := strings.Cut(text, "largest process was `"); found {
		end := max(strings.LastIndex(rest, "` (pid "), 0)
		text = before + "largest process was `" + strings.Join(redact.Argv(strings.Fields(rest[:end])), " ") + rest[end:]
	}
	return holderLabel.ReplaceAllStringFunc(text, func(quoted string) string {
		label, _ := strconv.Unquote(strings.TrimSuffix(quoted, " of "))
		return strconv.Quote(redact.Text(label)) + " of "
	})
}

var (
	ownLabel    = regexp.MustCompile(`^((?:tollrun: )?job \w+ \()(.*)(\) (?:was paused|has NOT|waited|was held) .*)$`)
	holderLabel = regexp.MustCompile(`"(\\.|[^"\\])*" of `)
)

// moveSize files a size of format 2 under today's key. The old one is a digest, so only a job in the history tells what it stood for.
func moveSize(tx *sql.Tx, c storedCommand) error {
	if c.Kind != protocol.Admitted || len(c.Command) == 0 {
		return nil
	}
	old := fmt.Sprintf("%x", sha256.Sum224(fmt.Appendf(nil, "%d %q %q %q", c.UID, c.ProjectRoot, c.Dir, protocol.DigestArgv(c.Command))))
	if err := tx.QueryRow("SELECT 1 FROM sizes WHERE command = ?", old).Scan(new(int)); errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	var checkout repo.Checkout
	if c.Container == "" {
		checkout = repo.New(repo.Options{}).Checkout(c.Dir)
	}
	work := job.Work{
		UID: c.UID, Repository: checkout.Repository, ProjectRoot: c.ProjectRoot, Dir: c.Dir, Argv: protocol.DigestArgv(c.Command),
		Form: classifier.FormOf(c.Command, c.Dir, cmp.Or(checkout.Worktree, c.ProjectRoot)).Digest(),
	}
	_, err := tx.Exec("UPDATE OR IGNORE sizes SET command = ? WHERE command = ?", work.Key(), old)
	return err
}

func maskEvidence(body []byte) ([]byte, error) {
	var line verdict.Line
	if json.Unmarshal(body, &line) != nil {
		return nil, nil //nolint:nilerr // as one that is no JSON
	}
	if d := line.Denial; d != nil {
		d.Command = filesOf(d.UID, d.Container, d.Dir).Command(d.Command, d.Argv)
		*d = d.Masked()
	}
	if n := line.Note; n != nil {
		n.Command, n.Reason = filesOf(n.UID, n.Container, n.Dir).Text(n.Command), redact.Without(n.Reason, n.Command)
	}
	return json.Marshal(line)
}

func maskNews(body []byte) ([]byte, error) {
	var state object
	if json.Unmarshal(body, &state) != nil {
		return nil, nil //nolint:nilerr // as one that is no JSON
	}
	edit(state, "news", func(items []object) []object {
		for _, item := range items {
			edit(item, "stopped", maskJob)
			edit(item, "message", maskSentence)
		}
		return items
	})
	return json.Marshal(state)
}
