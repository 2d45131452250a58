package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"strings"
	"testing"
)

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, bytes.Repeat([]byte("["), len(p))), nil
}

func TestAnEndlessRequestIsRefusedAtTheLimit(t *testing.T) {
	var client endless
	if _, err := read[Request](bufio.NewReader(&client), MaxRequest); !errors.Is(err, ErrMalformed) || client.read > MaxRequest+8192 {
		t.Errorf("read %d bytes: %v", client.read, err)
	}
}

// FuzzRequest checks that whatever the daemon accepts means the same when it is sent again.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`{"version":1,"op":"submit","submit":{"child":7,"command":["a","\u0000"],"wait":5,"flags":{"memory":"1G"}}}`,
		`{"op":"hook","hook":{"moment":"stop","records":[{"id":"x","time":"2026-01-01T00:00:00Z"}]}}`,
		`{"op":"exit","exit":{"code":-1,"signal":99999999999}}`,
		`{"op":"jobs","unknown":[[[]]]}`, `null`, `{"op":`, strings.Repeat("[", 20000),
	} {
		f.Add([]byte(seed + "\n"))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		request, err := read[Request](bufio.NewReader(bytes.NewReader(input)), MaxRequest)
		var first, second bytes.Buffer
		if err != nil || write(&first, request, MaxRequest) != nil {
			return
		}
		again, err := read[Request](bufio.NewReader(bytes.NewReader(first.Bytes())), MaxRequest)
		if err := errors.Join(err, write(&second, again, MaxRequest)); err != nil || first.String() != second.String() {
			t.Errorf("%q became %q: %v", &first, &second, err)
		}
	})
}
