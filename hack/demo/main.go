//go:build unix

// Command demo shows tollrun at work under a private home. It runs the real
// binaries, checks each step, and fails if one does not do what it says.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/home"
)

// A scene returns an error when tollrun did not do what its title says.
type scene struct {
	title string
	play  func(*stage) error
}

var scenes = []scene{
	{"Four coding agents start checks that each want every core. With no config, they take turns, and no command is changed", queueUp},
	{"A script that no rule knows takes too much memory. It is stopped, and the model hears why", hog},
	{"A test that hangs and ignores SIGTERM is ended", hang},
	{"One agent frees a port on which another's server listens. The server survives", killByPort},
	{"A harness dies and leaves its dev server behind", orphan},
	{"In a partial clone, ordinary git passes and a scan is denied", denyScan},
	{"The same scan, hidden in a script, is stopped", hideScan},
	{"A denial is not proof, so a canary checks that nothing ran", prove},
}

func main() {
	bin := flag.String("bin", "bin", "`directory` of tollrun and tollrund")
	grow := flag.Int("grow", 0, "act as a check that takes this many `MiB`")
	busy := flag.Bool("busy", false, "with -grow, keep every core busy too")
	port := flag.Int("listen", 0, "act as a server on this `port`")
	hold := flag.Duration("hold", 0, "with -grow or -listen, how long to go on")
	drawing := flag.String("picture", "", "draw tollrun top into this SVG `file` instead")
	flag.Parse()
	if *grow > 0 {
		for i := 0; *busy && i < runtime.NumCPU(); i++ {
			go spin()
		}
		if err := occupy(*grow, *hold); err != nil {
			fail(err)
		}
		return
	}
	if *port > 0 {
		if err := listen(*port, *hold); err != nil {
			fail(err)
		}
		return
	}
	play := scenes
	if *drawing != "" {
		play = []scene{{"A picture of tollrun top", func(s *stage) error { return picture(s, *drawing) }}}
	}
	if err := show(*bin, play); err != nil {
		fail(err)
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, "demo:", err)
	os.Exit(1)
}

func show(bin string, scenes []scene) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	started := time.Now()
	s, err := newStage(ctx, bin)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.start(); err != nil {
		return err
	}
	for i, scene := range scenes {
		s.heading(strconv.Itoa(i+1) + ". " + scene.title)
		err := errors.Join(scene.play(s), s.endSessions())
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			log, _ := os.ReadFile(home.Layout{State: filepath.Join(s.root, "state")}.AgentLog())
			return fmt.Errorf("%w\nThe daemon's log:\n%s", err, log)
		}
	}
	s.heading(fmt.Sprintf("Done in %.0f s", time.Since(started).Seconds()))
	for _, gap := range s.gaps {
		s.print("Not enforced here: " + gap)
	}
	return nil
}

func spin() {
	for {
		runtime.Gosched()
	}
}

// occupy stands in for a compiler or a test suite.
func occupy(mebibytes int, hold time.Duration) error {
	var blocks [][]byte
	for range mebibytes {
		block := make([]byte, 1<<20)
		for i := 0; i < len(block); i += os.Getpagesize() {
			block[i] = 1
		}
		blocks = append(blocks, block)
		time.Sleep(2 * time.Millisecond)
	}
	time.Sleep(hold)
	_, err := fmt.Printf("ok, in %d MiB\n", len(blocks))
	return err
}
