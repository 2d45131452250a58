//go:build unix

package modes

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// The bounds that docs/deployment.md states.
const (
	maxConnections = 2100
	maxReceived    = 32 << 20
)

// stall opens connections that each send an unfinished request of a size, and
// returns the first refusal that any of them gets.
func stall(t *testing.T, socket string, connections, size int) (refusal string, hangUp func()) {
	t.Helper()
	var open []*protocol.Conn
	hangUp = func() {
		for _, conn := range open {
			conn.Close()
		}
	}
	t.Cleanup(hangUp)
	refusals, text := make(chan error, connections), bytes.Repeat([]byte(" "), size)
	for range connections {
		var conn *protocol.Conn
		testutil.Eventually(t, "room in the socket's backlog", func() bool {
			conn, _ = client.DialSocket(socket)
			return conn != nil
		})
		open = append(open, conn)
		_, _ = conn.Write(text) // fails if it is refused meanwhile
		go func() {
			_, err := conn.Receive()
			if refusal, ok := errors.AsType[*protocol.Error](err); ok {
				refusals <- refusal
			}
		}()
	}
	select {
	case err := <-refusals:
		return err.Error(), hangUp
	case <-time.After(testutil.Patience):
		t.Fatalf("the daemon took %d connections of %d bytes", connections, size)
		return "", nil
	}
}

// flood fills the caller's allowance with large requests that never end.
func flood(t *testing.T, socket string) (hangUp func()) {
	t.Helper()
	const size = protocol.MaxRequest - 1
	refusal, hangUp := stall(t, socket, maxReceived/size+8, size)
	if !strings.Contains(refusal, "more than 32 MiB") {
		t.Errorf("refused with: %s", refusal)
	}
	return hangUp
}

func TestOneUsersRequestsAreBounded(t *testing.T) {
	e := testutil.New(t)
	e.Agent()
	hangUp := flood(t, e.Home.Socket)
	if result := e.Run("admission", "run", "--resource", "build", "--", "true"); result.Code != 0 || result.Stderr != "" {
		t.Errorf("an ordinary command beside the flood: %+v", result)
	}

	idle, err := e.Client().Dial() // keeps the account open
	testutil.Must(t, err)
	defer idle.Close()
	hangUp()
	testutil.Eventually(t, "a large request to be taken again", func() bool {
		_, err := e.Client().Ask(protocol.Request{Op: protocol.OpAgent, ID: strings.Repeat("x", 200<<10)}, 0)
		return err == nil
	})
}

func TestOneUsersConnectionsAreBounded(t *testing.T) {
	e := testutil.New(t)
	e.Agent()
	refusal, hangUp := stall(t, e.Home.Socket, maxConnections+1, 0)
	if !strings.Contains(refusal, "already has 2100 connections") {
		t.Errorf("refused with: %s", refusal)
	}
	hangUp()
	testutil.Eventually(t, "the daemon to take connections again", func() bool { return e.Run("jobs").Code == 0 })
}
