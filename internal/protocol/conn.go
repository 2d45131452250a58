package protocol

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tollrun/tollrun/internal/version"
)

const (
	// MaxRequest bounds what a client can make the daemon read, in bytes.
	MaxRequest = 256 << 10
	maxReply   = 256 << 20
)

// ErrMalformed marks a message that is too long or is not the expected JSON.
var ErrMalformed = errors.New("malformed message")

// Transport is a socket or a pair of FIFOs.
type Transport interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// Conn frames messages on a Transport. One goroutine may read while another writes.
type Conn struct {
	Transport
	reader *bufio.Reader
}

// NewConn takes over transport.
func NewConn(transport Transport) *Conn {
	return &Conn{Transport: transport, reader: bufio.NewReader(transport)}
}

// SetDeadline bounds reads and writes alike. The zero time lifts the bound.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// Send writes a request of this protocol version.
func (c *Conn) Send(request Request) error {
	request.Version, request.Release = Version, version.Release
	request.Override = os.Getenv(ControlOverride) == "1"
	return write(c, request, MaxRequest)
}

// Receive reads the next reply. A refusal comes back as an *Error.
func (c *Conn) Receive() (Reply, error) {
	reply, err := read[Reply](c.reader, maxReply)
	if err == nil && reply.Error != nil {
		return reply, reply.Error
	}
	return reply, err
}

// Call sends a request and reads its first reply.
func (c *Conn) Call(request Request) (Reply, error) {
	if err := c.Send(request); err != nil {
		return Reply{}, err
	}
	return c.Receive()
}

// ReadRequest is the daemon's side of Send.
func (c *Conn) ReadRequest() (Request, error) { return read[Request](c.reader, MaxRequest) }

// WriteReply is the daemon's side of Receive.
func (c *Conn) WriteReply(reply Reply) error { return write(c, reply, maxReply) }

func write[Message Request | Reply](w io.Writer, message Message, limit int) error {
	line, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(line) >= limit {
		return tooLong(limit)
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

func read[Message Request | Reply](r *bufio.Reader, limit int) (Message, error) {
	var message, none Message
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		if len(line)+len(part) > limit {
			return none, tooLong(limit)
		}
		line = append(line, part...)
		if err == nil {
			break
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return none, err
		}
	}
	if err := json.Unmarshal(line, &message); err != nil {
		return none, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return message, nil
}

func tooLong(limit int) error {
	return fmt.Errorf("%w: longer than %d bytes", ErrMalformed, limit)
}
