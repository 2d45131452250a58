package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// printStatusLine starts no daemon, and never fails: a status bar would show the error, or nothing.
func printStatusLine(w io.Writer) {
	line, err := askForLine()
	if errors.Is(err, client.ErrNoAgent) {
		return
	} else if err != nil {
		line = "the daemon does not answer"
	}
	// tmux would read a # in a command as the start of a format.
	fmt.Fprintln(w, "tollrun: "+strings.ReplaceAll(display.Text(line), "#", "＃"))
}

func askForLine() (string, error) {
	daemon, err := client.New()
	if err != nil {
		return "", client.ErrNoAgent
	}
	conn, err := daemon.Dial()
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second)) // fails only on a closed connection, as the write then does
	// Only these fields: encoding/json prepares every type that a whole request or reply can hold.
	if _, err := fmt.Fprintf(conn, `{"version":%d,"op":%q}`+"\n", protocol.Version, protocol.OpLine); err != nil {
		return "", err
	}
	var reply struct {
		Line string `json:"line"`
	}
	if err := json.NewDecoder(bufio.NewReader(conn)).Decode(&reply); err != nil {
		return "", err
	}
	if reply.Line == "" { // it refused
		return "the daemon is out of date or busy: run tollrun doctor", nil
	}
	return reply.Line, nil
}
