package doctor

import (
	"strings"
	"testing"
)

func TestLittleSwapIsAWarningThatSaysHowToAddSome(t *testing.T) {
	for swap, want := range map[int64]Status{0: Warn, 1 << 30: Warn, 4 << 30: OK} {
		got := judgeSwap(15<<30+1, swap)[0]
		if got.Status != want || strings.Contains(got.Fix, "fallocate -l 16G") != (want == Warn) {
			t.Errorf("with %d bytes: %+v", swap, got)
		}
	}
}
