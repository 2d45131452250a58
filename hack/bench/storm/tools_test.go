//go:build linux

package storm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// tools are unlike jobs of real programs. Six are given data in proportion to the
// machine, and together need about twice its memory. A compiler and a compressor are small.
func (g guest) tools(b *testing.B) storm {
	share := func(percent int64) int64 { return g.Available * percent / 100 >> 20 }
	var source strings.Builder
	for i := range 20 {
		fmt.Fprintf(&source, "int f%d(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i] %% %d; return s; }\n", i, i+2)
	}
	files := map[string]string{
		"sum.c": source.String(),
		"table.js": fmt.Sprintf(`const rows = Array.from({length: %d}, (_, i) => new Float64Array(1 << 17).fill(i));
console.log(rows.filter((row) => row.includes(-1)).length);`, share(35)),
		"heap.js": fmt.Sprintf(`const pages = Array.from({length: %d}, (_, i) => new Array(1 << 15).fill(i));
console.log(pages.filter((page) => page.includes(-1)).length);`, 4*share(20)),
		"pool.py": fmt.Sprintf(`import multiprocessing, zlib
data = [bytes([i %% 256]) * (1 << 20) for i in range(%d)]
def check(i): return zlib.adler32(data[i][::16])
with multiprocessing.Pool(4) as pool: print(sum(pool.map(check, range(len(data)))))
`, share(35)),
		"spike.py": fmt.Sprintf(`import time
time.sleep(3)
print(len(b"a" * (%d << 20)))
`, share(42)),
		"index.pl": fmt.Sprintf(`$index{$_} = chr(65 + $_ %% 26) x 65536 for 1 .. %d; print scalar(grep { index($_, "!") < 0 } values %%index), "\n";`, 16*share(30)),
	}
	return storm{
		B: b, files: files, vars: []string{"PATH=" + testutil.BinDir(b) + ":/usr/bin"}, available: g.Available, contenders: everyone, score: total,
		commands: []string{
			"node table.js", "python3 pool.py", "gcc -O2 -c sum.c", "perl index.pl", "python3 spike.py", "node heap.js",
			fmt.Sprintf("set -o pipefail; head -c %dM /dev/zero | tail -c %[1]dM | wc -c", share(30)),
			"set -o pipefail; head -c 300K /usr/bin/bash | xz -9 | wc -c",
		},
	}
}
