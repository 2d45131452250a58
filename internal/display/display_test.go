package display

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestJSONEscapesWhatATerminalObeys(t *testing.T) {
	const text = "é<\x1b\x7f\u009b\u202e\u2066\U000e0041字"
	var out strings.Builder
	var back string
	if err := JSON(&out, text); err != nil || out.String() != `"é<\u001b\u007f\u009b\u202e\u2066\udb40\udc41字"`+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("it reads back as %q, %v", back, err)
	}
}

func TestValuesAreSpelledForPeople(t *testing.T) {
	for _, c := range [][2]string{
		{Text("a\x1b[2J\r\n\u202eé 字"), `a\x1b[2J\r\n\u202eé 字`},
		{Cut("ééééé", 3), "éé…"},
		{Cut("abc", 3), "abc"},
		{Size(1536 << 20), "1.5GiB"},
		{Size(128 << 20), "128MiB"},
		{Size(-2048), "-2KiB"},
		{Duration(time.Hour), "1h"},
		{Duration(125400 * time.Millisecond), "2m5s"},
		{Duration(10 * time.Minute), "10m"},
		{Count(2, "job"), "2 jobs"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
