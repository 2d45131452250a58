package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"
)

// An object is a JSON object whose values are decoded only when asked for. So
// unknown fields survive a rewrite byte for byte, and a harness that changes
// the type of a field we can do without does not switch the guard off.
type object map[string]json.RawMessage

func parseObject(data []byte) (object, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return nil, errors.New("it is empty")
	}
	var o object
	var wrongType *json.UnmarshalTypeError
	if err := json.Unmarshal(data, &o); errors.As(err, &wrongType) || err == nil && o == nil {
		return nil, errors.New("it is not a JSON object")
	} else if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	return o, nil
}

// field decodes one value, and gives the zero value for one that is missing or of another type.
func field[T string | bool | float64 | []string | object](o object, key string) T {
	var value, zero T
	if raw, ok := o[key]; !ok || json.Unmarshal(raw, &value) != nil {
		return zero
	}
	return value
}

func (o object) text(key string) string   { return field[string](o, key) }
func (o object) flag(key string) bool     { return field[bool](o, key) }
func (o object) object(key string) object { return field[object](o, key) }

// embedded reads an object that may come as JSON text within a string.
func (o object) embedded(key string) object {
	if inner := o.object(key); inner != nil {
		return inner
	}
	inner, _ := parseObject([]byte(o.text(key))) // nil if it is neither
	return inner
}

// integer is nil for anything but a whole number.
func (o object) integer(key string) *int {
	n, err := strconv.Atoi(string(o[key]))
	if err != nil {
		return nil
	}
	return &n
}

func (o object) has(key string) bool {
	_, ok := o[key]
	return ok
}

// milliseconds reads a number, or a number that a model has put in quotes.
func (o object) milliseconds(key string) time.Duration {
	return parseMilliseconds(string(bytes.Trim(o[key], `"`)))
}

func parseMilliseconds(text string) time.Duration {
	const longest = 365 * 24 * time.Hour // keeps the product in range
	count, err := strconv.ParseFloat(text, 64)
	if err != nil || !(count > 0) {
		return 0
	}
	return time.Duration(min(count, float64(longest.Milliseconds())) * float64(time.Millisecond))
}

// with returns a copy that has one field set. An empty value is left out.
func (o object) with(key string, value json.RawMessage) object {
	changed := make(object, len(o)+1)
	maps.Copy(changed, o)
	if value != nil {
		changed[key] = value
	}
	return changed
}

// withTimeout raises a timeout in milliseconds, and never lowers one.
func (o object) withTimeout(key string, timeout time.Duration) object {
	if o.milliseconds(key) >= timeout {
		return o
	}
	return o.with(key, strconv.AppendInt(nil, timeout.Milliseconds(), 10))
}

// json encodes the fields that have a value, and gives nil if there are none.
func (o object) json() json.RawMessage {
	set := make(object, len(o))
	for key, value := range o {
		if value != nil {
			set[key] = value
		}
	}
	if len(set) == 0 {
		return nil
	}
	return encode(set)
}

// line is the object as one line of output, or nothing.
func (o object) line() []byte {
	if line := o.json(); line != nil {
		return append(line, '\n')
	}
	return nil
}

// text encodes a string, and gives nil for an empty one.
func text(s string) json.RawMessage {
	if s == "" {
		return nil
	}
	return quoted(s)
}

func quoted(s string) json.RawMessage { return encode(s) }

// encode writes one line of JSON, and leaves < > & readable.
func encode[T string | []string | object](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // an object holds only what was decoded or encoded before
	return bytes.TrimSpace(out.Bytes())
}
