//go:build linux

package storm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

const typeScriptModule = `import { type Row as Before, convert as convertBefore } from "./m%[2]d";
export interface Row { id: number; name%[1]d: string; tags: readonly string[]; before?: Partial<Before> }
type Deep<T> = { readonly [K in keyof T]: T[K] extends object ? Deep<T[K]> : T[K] };
type Getters<T> = { [K in keyof T & string as ` + "`get${Capitalize<K>}`" + `]: () => T[K] };
export function convert(ids: number[]): Row[] {
  return convertBefore(ids).map((before) => ({ id: before.id, name%[1]d: String(before.id), tags: [], before }));
}
export const index = (rows: Deep<Row>[]) => new Map(rows.filter((r) => r.id > 0).map((r) => [r.name%[1]d, r] as const));
export const load = async (g: Getters<Row>) => (await Promise.all([g.getId(), g.getTags()])).flat().join();
`

const vitestFile = `import { expect, test } from "vitest";
test("sorts", () => {
  for (let round = 0; round < 4; round++) {
    const sorted = Array.from({ length: 200000 }, (_, i) => (i * 7919 + round) % 200000).sort((a, b) => a - b);
    expect(sorted[1234]).toBe(1234);
  }
});
`

const goTestFile = `package p

import (
	"slices"
	"testing"
)

func TestSorts(t *testing.T) {
	for round := range 25 {
		numbers := make([]int, 200000)
		for i := range numbers {
			numbers[i] = (i*7919 + round) % len(numbers)
		}
		if slices.Sort(numbers); numbers[1234] != 1234 {
			t.Fatal(numbers[1234])
		}
	}
}
`

// project is a repository in which each of the three tools has some seconds of work.
func project() map[string]string {
	files := map[string]string{
		"package.json":  `{"private": true, "type": "module", "devDependencies": {"typescript": "*", "vitest": "*"}}`,
		"tsconfig.json": `{"compilerOptions": {"strict": true, "target": "es2022", "moduleResolution": "bundler", "module": "es2022", "types": []}, "include": ["src"]}`,
		"src/m0.ts":     "export interface Row { id: number }\nexport const convert = (ids: number[]): Row[] => ids.map((id) => ({ id }));\n",
		"go.mod":        "module storm\n\ngo 1.26\n",
	}
	for i := 1; i <= 100; i++ {
		files[fmt.Sprintf("src/m%d.ts", i)] = fmt.Sprintf(typeScriptModule, i, i/2)
	}
	for i := range 6 {
		files[fmt.Sprintf("test/%d.test.ts", i)] = vitestFile
		files[fmt.Sprintf("p%d/p_test.go", i)] = goTestFile
	}
	return files
}

// toolVars finds the tools, and shares the real build cache, in which the standard library is compiled.
func toolVars(b *testing.B) []string {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	testutil.Must(b, err)
	path := []string{testutil.BinDir(b), filepath.Join(*peers, "node_modules", ".bin"), os.Getenv("PATH")}
	return []string{
		"PATH=" + strings.Join(path, ":"), "GOCACHE=" + strings.TrimSpace(string(cache)),
		"GOFLAGS=-trimpath -vet=off", "CGO_ENABLED=0", "GOTOOLCHAIN=local", "TEST_TELEMETRY_DIR=/dev/null",
	}
}
