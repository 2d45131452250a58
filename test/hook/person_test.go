//go:build unix

package hook

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestAPersonsShellGetsNoSession(t *testing.T) {
	const call = "tollrun hook --adapter claude-code --session --wait 1m <payload"
	for name, test := range map[string]struct {
		shell   []string
		typed   string
		refused bool
	}{
		"typed":             {[]string{"bash", "--norc"}, call + " >reply", true},
		"in a substitution": {[]string{"bash", "--norc", "-i"}, `echo "$(` + call + `)" >reply`, true},
		"as a hook line":    {[]string{"sh"}, "sh -c '" + call + "; exit 0' | cat >reply", true},
		"by a script":       {[]string{"bash", "--norc"}, "sh harness", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newWaitingRig(t)
			r.Write("payload", string(hook.Payload("claude-code", commitTree, r.Dir)))
			r.Write("harness", call+" >reply\nread -r _\n")
			shell := r.Command(test.shell[0], test.shell[1:]...)
			shell.SysProcAttr = nil // the terminal gives it a session of its own
			terminal, err := pty.Start(shell)
			testutil.Must(t, err)
			defer shell.Wait() //nolint:errcheck // a hang-up ends it
			defer terminal.Close()
			defer shell.Process.Kill()       //nolint:errcheck // it may have ended
			go io.Copy(io.Discard, terminal) //nolint:errcheck // until the terminal closes
			_, err = io.WriteString(terminal, test.typed+"\n")
			testutil.Must(t, err)

			var reply []byte
			testutil.Eventually(t, "the reply", func() bool {
				reply, _ = os.ReadFile(filepath.Join(r.Dir, "reply"))
				return len(reply) > 0
			})
			got := hook.ReadReply("claude-code", reply, 0, commitTree)
			answer, err := r.Client().Ask(protocol.Request{Op: protocol.OpSessions}, testutil.Patience)
			testutil.Must(t, err)
			if got.Runs || strings.Contains(got.Diagnostic, "refused --session") != test.refused || (len(answer.Sessions) == 0) != test.refused {
				t.Errorf("%+v, with the sessions %+v", got, answer.Sessions)
			}
		})
	}
}
