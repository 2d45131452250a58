package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// Dropped reports whether err means that the daemon went away mid-conversation.
func Dropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func explain(err error) error {
	switch {
	case Dropped(err):
		return fmt.Errorf("the daemon went away: %w", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the daemon did not answer in time: %w", os.ErrDeadlineExceeded)
	}
	return err
}
