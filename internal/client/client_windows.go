package client

import (
	"errors"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

var errWindows = errors.New("the daemon does not run on Windows")

func startDaemon(home.Layout, time.Time, int) error { return errWindows }

// DialMailbox reaches the daemon that serves a mailbox, as a sandboxed command does.
func DialMailbox(string) (*protocol.Conn, error) { return nil, errWindows }

// AwaitExit has no daemon to wait for.
func AwaitExit(string) {}

// Continue has no daemon to signal.
func Continue(int) error { return errWindows }
