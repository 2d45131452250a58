package scheduler

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The loop holds its mutex while the scheduler runs, so nothing here may wait.
func TestTheSchedulerIsPure(t *testing.T) {
	allowed := strings.Fields(`cmp fmt maps math v2 path slices strings time sha256
		job queue session settings display proc protocol redact`)
	impure := strings.Fields("Now Since Until Sleep After AfterFunc NewTimer Find BootID")
	for _, dir := range []string{".", "../session", "../queue", "../job"} {
		names, _ := filepath.Glob(dir + "/*.go")
		if len(names) == 0 {
			t.Fatalf("no source in %s", dir)
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, name, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			ast.Inspect(file, func(node ast.Node) bool {
				bad := false
				switch n := node.(type) {
				case *ast.GoStmt, *ast.SendStmt, *ast.ChanType:
					bad = true
				case *ast.ImportSpec:
					bad = !slices.Contains(allowed, path.Base(strings.Trim(n.Path.Value, `"`)))
				case *ast.SelectorExpr:
					pkg, ok := n.X.(*ast.Ident)
					bad = ok && (pkg.Name == "time" || pkg.Name == "proc") && slices.Contains(impure, n.Sel.Name)
				}
				if bad {
					t.Errorf("%s can wait, or reads the world", files.Position(node.Pos()))
				}
				return true
			})
		}
	}
}
