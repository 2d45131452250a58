package hook

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// fill sets every field that v can hold, so a field that is added later is tested too.
func fill(t *testing.T, v reflect.Value, text string, number int64) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(number)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), text, number)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 3, 3)) // the middle one stays zero
		fill(t, v.Index(0), text, number)
		fill(t, v.Index(2), text, number)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(0, number).In(time.FixedZone("", 5*3600))))
			return
		}
		for _, field := range v.Fields() {
			fill(t, field, text, number)
		}
	default:
		t.Fatalf("appendJSON does not know %s", v.Type())
	}
}

func FuzzARequestDecodesAsEncodingJSONsDoes(f *testing.F) {
	f.Add("", int64(0))
	f.Add("npm test", int64(1_798_000_000_123_456_789))
	f.Add("\"\\\n\r\t\x00\x1f\x7f <>& é \u2028 😀 \xff\xc3 \xed\xa0\x80", int64(-1))
	f.Fuzz(func(t *testing.T, text string, number int64) {
		var event protocol.HookEvent
		fill(t, reflect.ValueOf(&event).Elem(), text, number)
		ours, err := encodeRequest(event)
		if err != nil || bytes.IndexByte(ours, '\n') != len(ours)-1 {
			t.Fatalf("not one line: %v: %q", err, ours)
		}
		theirs, err := json.Marshal(protocol.Request{Version: protocol.Version, Op: protocol.OpHook, Hook: &event})
		if err != nil {
			t.Fatal(err)
		}
		var got, want protocol.Request
		if err := json.Unmarshal(ours, &got); err != nil {
			t.Fatalf("%v: %s", err, ours)
		}
		if err := json.Unmarshal(theirs, &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v\n got %s\nwant %s", err, ours, theirs)
		}
	})
}
