//go:build unix

package runner

import (
	"strings"
	"testing"
)

func TestAProcessIsTracedToItsStep(t *testing.T) {
	for _, c := range []struct {
		text, process string
		want          int
	}{
		{"npm run build && npm run dev", "npm run build", 0},
		{"npm run build && npm run dev", "npm run dev", 1},
		{"npm run build && nohup npm start", "node /usr/bin/npm start", 1},
		{"npm run build && npx vite preview", "node /p/node_modules/.bin/vite preview", 1},
		{"mvn package && ./start.sh", "/bin/sh ./start.sh", 1},
		{"mvn package && java -jar app.jar", "/usr/bin/java -cp plexus.jar Launcher package", -1},
		{"which node && mvn test", "node worker.js", -1},
	} {
		var steps [][]string
		for step := range strings.SplitSeq(c.text, "&&") {
			steps = append(steps, strings.Fields(step))
		}
		if got := stepOf(strings.Fields(c.process), steps); got != c.want {
			t.Errorf("%q in %q: step %d", c.process, c.text, got)
		}
	}
}
