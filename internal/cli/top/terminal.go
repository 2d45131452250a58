package top

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	refresh = time.Second
	// The alternate screen, with no cursor. Wrapping is off, so that wide
	// characters cost the end of their line and not the layout.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Interactive reports whether Run can use these files.
func Interactive(in, out *os.File) bool {
	return term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"
}

// Run shows the view until the user quits, and leaves the terminal as it found it.
func Run(daemon Daemon, in, out *os.File) error {
	first, err := daemon.Snapshot()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	saved, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return err
	}
	defer func() {
		// Neither can work once the terminal is gone.
		_, _ = io.WriteString(out, leaveScreen)
		_ = term.Restore(int(in.Fd()), saved)
	}()
	if _, err := io.WriteString(out, enterScreen); err != nil {
		return err
	}

	// The daemon is asked off the loop, so that a stalled one cannot hold the keys.
	changes, keys, resized := make(chan func(*view)), make(chan key), make(chan os.Signal, 1)
	notifyResize(resized)
	defer signal.Stop(resized)
	go readKeys(ctx, in, keys)
	go poll(ctx, daemon, changes)

	v := &view{snapshot: first, colour: os.Getenv("NO_COLOR") == ""}
	for {
		if err := paint(v, out); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-resized:
		case change := <-changes:
			change(v)
		case k := <-keys:
			if k == quitKey {
				return nil
			}
			if request := v.press(k); request.Op != "" {
				go act(ctx, daemon, request, changes)
			}
		}
	}
}

func paint(v *view, out *os.File) error {
	width, height, err := term.GetSize(int(out.Fd()))
	if err != nil {
		return err
	}
	// A serial line or a new pty reports no size.
	lines := v.frame(cmp.Or(width, 80), cmp.Or(height, 24))
	_, err = io.WriteString(out, "\x1b[H\x1b[K"+strings.Join(lines, "\r\n\x1b[K"))
	return err
}

func readKeys(ctx context.Context, in io.Reader, keys chan<- key) {
	input := make([]byte, 256)
	for ctx.Err() == nil {
		n, err := in.Read(input)
		for _, k := range decodeKeys(input[:n]) {
			send(ctx, keys, k)
		}
		if err != nil {
			send(ctx, keys, quitKey)
			return
		}
	}
}

func poll(ctx context.Context, daemon Daemon, changes chan<- func(*view)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(refresh):
		}
		s, err := daemon.Snapshot()
		send(ctx, changes, func(v *view) { v.update(s, err) })
	}
}

// act shows the effect of a request at once, so that the next key is judged by it.
func act(ctx context.Context, daemon Daemon, request protocol.Request, changes chan<- func(*view)) {
	message := resultOf(request, daemon.Do(request))
	s, err := daemon.Snapshot()
	send(ctx, changes, func(v *view) {
		v.update(s, err)
		v.message = message
	})
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
