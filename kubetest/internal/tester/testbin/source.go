package testbin

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// source is the Go files of a program's module, as far as they are here. It knows functions by their names alone.
type source struct {
	program Program
	files   *token.FileSet
	dirs    map[string]map[string][]declaration
}

type declaration struct {
	*ast.FuncDecl
	file *ast.File
}

func newSource(program Program) *source {
	return &source{program: program, files: token.NewFileSet(), dirs: map[string]map[string][]declaration{}}
}

// dirOf returns the directory of a test file, given the name that the binary has for it.
func (s *source) dirOf(file string) string {
	if _, err := os.Stat(file); err == nil && filepath.IsAbs(file) {
		return filepath.Dir(file)
	}
	return s.program.Dir
}

// declarations returns the functions and methods of a name in a directory.
func (s *source) declarations(dir, name string) []declaration {
	if s.dirs[dir] == nil {
		s.dirs[dir] = map[string][]declaration{}
		entries, _ := os.ReadDir(dir) // a binary may have come without its source
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".go" {
				s.parse(dir, entry.Name())
			}
		}
	}
	return s.dirs[dir][name]
}

func (s *source) parse(dir, name string) {
	file, err := parser.ParseFile(s.files, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
	if err != nil {
		return // then it is not in the binary
	}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil {
			s.dirs[dir][f.Name.Name] = append(s.dirs[dir][f.Name.Name], declaration{f, file})
		}
	}
}

// takesT reports whether a function of a test file takes a *testing.T.
func (s *source) takesT(file, name string) bool {
	return slices.ContainsFunc(s.declarations(s.dirOf(file), name), func(d declaration) bool {
		return filepath.Base(s.files.File(d.Pos()).Name()) == filepath.Base(file) && mentions(d.Type.Params, "T")
	})
}

func mentions(node ast.Node, name string) bool {
	for n := range ast.Preorder(node) {
		if ident, ok := n.(*ast.Ident); ok && ident.Name == name {
			return true
		}
	}
	return false
}

// harness returns the package's TestMain, if it has one.
func (s *source) harness() []Function {
	for _, d := range s.declarations(s.program.Dir, "TestMain") {
		if at := s.files.Position(d.Pos()); strings.HasSuffix(at.Filename, "_test.go") {
			return []Function{{Name: "TestMain", File: at.Filename, Line: at.Line, Harness: true}}
		}
	}
	return nil
}

// runsSpecs reports whether a function leads to RunSpecs, through the functions of the module that it names.
func (s *source) runsSpecs(dir, name string) bool {
	type symbol struct{ dir, name string }
	seen := map[symbol]bool{}
	for queue := []symbol{{dir, name}}; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if strings.HasPrefix(next.name, "RunSpecs") {
			return true
		}
		if seen[next] {
			continue
		}
		seen[next] = true
		for _, d := range s.declarations(next.dir, next.name) {
			for node := range ast.Preorder(d.Body) {
				switch node := node.(type) {
				case *ast.Ident:
					queue = append(queue, symbol{next.dir, node.Name})
				case *ast.SelectorExpr:
					if dir := s.imported(d.file, node.X); dir != "" {
						queue = append(queue, symbol{dir, node.Sel.Name})
					}
				}
			}
		}
	}
	return false
}

// imported returns the directory of the module's package that an expression names, or "".
func (s *source) imported(file *ast.File, expr ast.Expr) string {
	ident, ok := expr.(*ast.Ident)
	if !ok {
		return ""
	}
	for _, spec := range file.Imports {
		importPath := strings.Trim(spec.Path.Value, `"`)
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if dir := s.program.Locate(importPath + "/"); name == ident.Name && filepath.IsAbs(dir) {
			return dir
		}
	}
	return ""
}
