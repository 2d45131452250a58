package scheduler

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The loop holds its mutex while the scheduler runs, so nothing here may wait.
func TestTheSchedulerIsPure(t *testing.T) {
	allowed := strings.Fields(`cmp fmt maps math v2 path slices strings time sha256
		job memory cgroup queue session settings display proc protocol redact`)
	impure := strings.Fields("Now Since Until Sleep After AfterFunc NewTimer Find BootID")
	for _, dir := range []string{".", "../session", "../queue", "../memory", "../job"} {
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

// A file may use another's names only if that one uses none of its own, directly or through others.
func TestFilesCallOneWay(t *testing.T) {
	names, _ := filepath.Glob("*.go")
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(positions, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	// Without the imports there are errors, but the package's own names are still resolved.
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	pkg, _ := (&types.Config{Error: func(error) {}}).Check("scheduler", positions, files, info)
	uses := map[string]map[string]string{}
	for ident, object := range info.Uses {
		from, to := positions.Position(ident.Pos()).Filename, positions.Position(object.Pos()).Filename
		if object.Pkg() == pkg && from != to {
			if uses[from] == nil {
				uses[from] = map[string]string{}
			}
			uses[from][to] = ident.Name
		}
	}
	if uses["handle.go"]["dispatch.go"] == "" {
		t.Fatalf("the links were not found: %v", uses)
	}
	for removed := true; removed; {
		before := len(uses)
		maps.DeleteFunc(uses, func(_ string, used map[string]string) bool {
			maps.DeleteFunc(used, func(file, _ string) bool { return uses[file] == nil })
			return len(used) == 0
		})
		removed = len(uses) < before
	}
	if len(uses) > 0 {
		t.Errorf("these links are in a cycle, or lead to one: %v", uses)
	}
}
