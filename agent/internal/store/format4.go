package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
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
	// The column may hold a label that the job had only at first.
	const label = `UPDATE jobs SET command = iif(body = '', '', coalesce(body ->> '$.job.label', '')) WHERE NOT instr(body, json_quote(command))`
	_, sizeErr := tx.Exec(size)
	jobsErr := maskJobRows(tx)
	_, labelErr := tx.Exec(label)
	return errors.Join(sizeErr, jobsErr, labelErr,
		eachBody(tx, "evidence", "seq", maskEvidence),
		eachBody(tx, "state", "name", maskNews))
}

// eachBody replaces the body of each row that change returns another for.
// A body that cannot be read is emptied: no release could read it, and it cannot be masked.
func eachBody(tx *sql.Tx, table, key string, change func(body []byte) ([]byte, error)) error {
	update, err := tx.Prepare("UPDATE " + table + " SET body = ?1 WHERE " + key + " = ?2")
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
		changed, err := change(body)
		if err == nil && !bytes.Equal(changed, body) {
			_, err = update.Exec(string(changed), id)
		}
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

// storedCommand is what a job's facts say of its command.
type storedCommand struct {
	job.User
	Kind        protocol.Kind `json:"kind"`
	Label       string        `json:"label"`
	Command     []string      `json:"command"`
	Dir         string        `json:"dir"`
	ProjectRoot string        `json:"project_root"`
	Explanation string        `json:"explanation"`
}

// maskJobRows changes the text of a body in place. To encode a full history anew would keep the daemon from starting for long.
func maskJobRows(tx *sql.Tx) error {
	moved := map[string]bool{}
	return eachBody(tx, "jobs", "seq", func(body []byte) ([]byte, error) {
		var row struct {
			Job  storedCommand `json:"job"`
			Life struct {
				Cause struct {
					Explanation string `json:"explanation"`
				} `json:"cause"`
			} `json:"life"`
		}
		if json.Unmarshal(body, &row) != nil {
			return nil, nil //nolint:nilerr // see eachBody
		}
		c, masked, cause := row.Job, row.Job.masked(), row.Life.Cause.Explanation
		body = replace(body, "label", c.Label, masked.Label)
		body = replace(body, "command", c.Command, masked.Command)
		body = replace(body, "explanation", c.Explanation, masked.Explanation)
		body = replace(body, "explanation", cause, maskSentence(cause))
		return body, moveSize(tx, c, moved)
	})
}

// replace changes each string or list of strings with that name and value, however it is spelled.
func replace[Value string | []string](body []byte, name string, from, to Value) []byte {
	if reflect.DeepEqual(from, to) {
		return body
	}
	key := []byte(`"` + name + `":`) // within a string, the quotes would be escaped
	parts := bytes.Split(body, key)
	for i, part := range parts[1:] {
		var value Value
		decoder := json.NewDecoder(bytes.NewReader(part))
		if decoder.Decode(&value) == nil && reflect.DeepEqual(value, from) {
			text, _ := json.Marshal(to) // strings always encode
			parts[i+1] = append(text, part[decoder.InputOffset():]...)
		}
	}
	return bytes.Join(parts, key)
}

func (c storedCommand) masked() storedCommand {
	files := filesOf(c.UID, c.Container, c.Dir)
	argv := files.Argv(c.Command)
	switch {
	case len(argv) == 0: // a session's call
		c.Label = files.Text(c.Label)
	case c.Label == redact.LabelOf(c.Command) || strings.Contains(c.Label, redact.Mask) && strings.HasPrefix(c.Label, c.Command[0]+" "):
		c.Label = redact.LabelOf(argv)
	default:
		c.Label = files.Label(c.Label)
	}
	c.Command, c.Explanation = argv, maskSentence(c.Explanation)
	return c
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
		text = before + "largest process was `" + redact.Public("", redact.Argv(strings.Fields(rest[:end]))) + rest[end:]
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
func moveSize(tx *sql.Tx, c storedCommand, moved map[string]bool) error {
	if c.Kind != protocol.Admitted || len(c.Command) == 0 {
		return nil
	}
	old := fmt.Sprintf("%x", sha256.Sum224(fmt.Appendf(nil, "%d %q %q %q", c.UID, c.ProjectRoot, c.Dir, protocol.DigestArgv(c.Command))))
	if moved[old] {
		return nil
	}
	moved[old] = true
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
		return nil, nil //nolint:nilerr // see eachBody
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
	var state struct {
		News []struct {
			Stopped storedCommand `json:"stopped"`
			Message string        `json:"message"`
		} `json:"news"`
	}
	if json.Unmarshal(body, &state) != nil {
		return nil, nil //nolint:nilerr // see eachBody
	}
	for _, item := range state.News {
		masked := item.Stopped.masked()
		body = replace(body, "label", item.Stopped.Label, masked.Label)
		body = replace(body, "explanation", item.Stopped.Explanation, masked.Explanation)
		body = replace(body, "message", item.Message, maskSentence(item.Message))
	}
	return body, nil
}
