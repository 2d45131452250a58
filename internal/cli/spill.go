package cli

import (
	"bytes"
	"io"
	"os"
)

// spillAt is how much text a spill holds in memory while it has a file to write to.
const spillAt = 2 << 20

// A spill collects text, and moves it to a temporary file as it grows.
// If there is no room for that, the rest stays in memory.
type spill struct {
	file    *os.File
	written int64
	noRoom  bool
	rest    bytes.Buffer
}

func (s *spill) write(text []byte) {
	s.rest.Write(text)
	if s.rest.Len() < spillAt || s.noRoom {
		return
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "tollrun-")
		s.noRoom = err != nil
		if s.noRoom {
			return
		}
		s.file = file
		_ = os.Remove(file.Name()) // so that no signal can leave it behind; it stays readable while open
	}
	n, err := s.rest.WriteTo(s.file)
	s.written, s.noRoom = s.written+n, err != nil
}

func (s *spill) reader() io.Reader {
	if s.file == nil {
		return &s.rest
	}
	return io.MultiReader(io.NewSectionReader(s.file, 0, s.written), &s.rest)
}

func (s *spill) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
