package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// printChart draws a bar for each step, scaled to the highest.
func printChart(w io.Writer, pool protocol.PoolHistory, until time.Time) error {
	if len(pool.Peaks) == 0 || slices.Max(pool.Peaks) <= 0 {
		return nil
	}
	const lines, eighths = 4, 8
	blocks, highest := []rune(" ▁▂▃▄▅▆▇█"), slices.Max(pool.Peaks)
	var chart strings.Builder
	fmt.Fprintf(&chart, "\nThe pool of %s, with each job at its peak\n", display.Size(pool.Size))
	for line, label := int64(lines-1), display.Size(highest); line >= 0; line, label = line-1, "" {
		var bars []rune
		for _, peak := range pool.Peaks {
			height := (peak*lines*eighths + highest - 1) / highest // rounded up, so that any use shows
			bars = append(bars, blocks[min(max(height-line*eighths, 0), eighths)])
		}
		fmt.Fprintf(&chart, "%9s │%s\n", label, strings.TrimRight(string(bars), " "))
	}
	fmt.Fprintf(&chart, "%9s └%s\n", "0", strings.Repeat("─", len(pool.Peaks)))
	layout := dateAndMinute
	if until.Sub(pool.From) < 10*time.Minute {
		layout = time.DateTime
	}
	from := pool.From.Local().Format(layout)
	fmt.Fprintf(&chart, "%11s%s%*s\n", "", from, max(len(pool.Peaks)-len(from), 0), until.Local().Format(layout))
	_, err := io.WriteString(w, chart.String())
	return err
}
