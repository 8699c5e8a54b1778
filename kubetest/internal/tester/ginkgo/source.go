package ginkgo

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/tester/testbin"
)

// ordering is what the source says of a container. The greater says more about the specs within.
type ordering int

const (
	unordered ordering = iota + 1
	undecided
	ordered
)

var (
	containerName = regexp.MustCompile(`^[FPX]?(?:Describe|Context|When|DescribeTable)$`)
	// otherDecorator matches what Ginkgo's containers take that is not Ordered.
	otherDecorator = regexp.MustCompile(`^(?:[FPX]?Entry|EntryDescription|Label|Serial|Pending|FlakeAttempts|MustPassRepeatedly)$`)
)

// readOrdered asks the source of a suite that we compiled which specs are in an Ordered container, if its Ginkgo is too old to say.
func (l *listing) readOrdered(program testbin.Program) {
	if program.ModuleDir == "" || !l.hidesOrdered() {
		return
	}
	files := map[string]map[int]ordering{}
	for i, spec := range l.specs {
		most := unordered
		for _, c := range spec.containers {
			path := program.Locate(c.location.FileName)
			if files[path] == nil {
				files[path] = containersIn(path)
			}
			said, found := files[path][c.location.LineNumber]
			if !found {
				said = undecided
			}
			most = max(most, said)
		}
		if most != undecided {
			l.specs[i].ordered = new(most == ordered)
		}
	}
}

// containersIn returns, by line, the containers that a file makes by calling Ginkgo itself.
func containersIn(path string) map[int]ordering {
	lines, positions := map[int]ordering{}, token.NewFileSet()
	file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
	if err != nil {
		return lines
	}
	at := slices.IndexFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"github.com/onsi/ginkgo/v2"` })
	if at < 0 {
		return lines
	}
	qualifier := "ginkgo"
	if name := file.Imports[at].Name; name != nil {
		qualifier = name.Name
	}
	for node := range ast.Preorder(file) {
		call, isCall := node.(*ast.CallExpr)
		if !isCall || len(call.Args) == 0 || !containerName.MatchString(ginkgoName(call, qualifier)) {
			continue
		}
		said := unordered
		for _, arg := range call.Args[1:] {
			_, isBody := arg.(*ast.FuncLit)
			if name := ginkgoName(arg, qualifier); name == "Ordered" {
				said = ordered
			} else if !isBody && !otherDecorator.MatchString(name) {
				said = max(said, undecided)
			}
		}
		line := positions.Position(call.Lparen).Line
		if earlier, shared := lines[line]; shared && earlier != said {
			said = undecided
		}
		lines[line] = said
	}
	return lines
}

// ginkgoName returns the name of Ginkgo's that an expression is or calls, or "". A qualifier of "." takes any bare name for one.
func ginkgoName(expr ast.Expr, qualifier string) string {
	switch expr := expr.(type) {
	case *ast.CallExpr:
		return ginkgoName(expr.Fun, qualifier)
	case *ast.Ident:
		if qualifier == "." {
			return expr.Name
		}
	case *ast.SelectorExpr:
		if pkg, ok := expr.X.(*ast.Ident); ok && pkg.Name == qualifier {
			return expr.Sel.Name
		}
	}
	return ""
}
