package hook

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// appendJSON writes what decodes to the same value as json.Marshal's output does.
//
// Before its first use of a struct, encoding/json prepares every type that the
// struct can hold, which was a tenth of the hook's run. This looks only at the
// fields that are set, and knows only the kinds that a hook's request has.
func appendJSON(out []byte, v reflect.Value) (_ []byte, err error) {
	switch v.Kind() {
	case reflect.String:
		return appendString(out, v.String()), nil
	case reflect.Bool:
		return strconv.AppendBool(out, v.Bool()), nil
	case reflect.Int, reflect.Int64:
		return strconv.AppendInt(out, v.Int(), 10), nil
	case reflect.Pointer:
		return appendJSON(out, v.Elem())
	case reflect.Slice:
		out = append(out, '[')
		for i := 0; i < v.Len() && err == nil; i++ {
			if i > 0 {
				out = append(out, ',')
			}
			out, err = appendJSON(out, v.Index(i))
		}
		return append(out, ']'), err
	case reflect.Struct:
		return appendStruct(out, v)
	}
	return out, fmt.Errorf("cannot encode a value of kind %s", v.Kind())
}

func appendStruct(out []byte, v reflect.Value) (_ []byte, err error) {
	if moment, ok := reflect.TypeAssert[time.Time](v); ok {
		return append(moment.AppendFormat(append(out, '"'), time.RFC3339Nano), '"'), nil
	}
	out = append(out, '{')
	empty := len(out)
	for i := 0; i < v.NumField() && err == nil; i++ {
		if v.Field(i).IsZero() {
			continue
		}
		if len(out) > empty {
			out = append(out, ',')
		}
		field := v.Type().Field(i)
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		out, err = appendJSON(append(appendString(out, cmp.Or(name, field.Name)), ':'), v.Field(i))
	}
	return append(out, '}'), err
}

// appendString writes U+FFFD for each byte that is not UTF-8, as encoding/json does.
func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
