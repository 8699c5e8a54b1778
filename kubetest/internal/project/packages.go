package project

import (
	"go/build/constraint"
	"path"
	"regexp"
	"slices"
	"strings"
)

// goPackage is a directory of the project's module.
type goPackage struct {
	dir    string
	isMain bool
	// tests is the text of its test files, and tags are those of the user's that they need.
	tests string
	tags  []string
}

var (
	mainPackage = regexp.MustCompile(`(?m)^package main\b`)
	buildLine   = regexp.MustCompile(`(?m)^//go:build .*`)
	// clusterWord matches what projects call the tests that need a cluster, in a path or a build tag.
	clusterWord = regexp.MustCompile(`(?i)(?:^|[/_-])(?:e2e|integration|acceptance|functional|smoke|conformance)(?:$|[/_-])`)
)

func (t *tree) readPackages() (packages []*goPackage) {
	byDir := map[string]*goPackage{}
	for _, file := range t.files {
		dir := path.Dir(file)
		if path.Ext(file) != ".go" || t.inOtherModule(dir) {
			continue
		}
		if byDir[dir] == nil {
			byDir[dir] = &goPackage{dir: dir}
			packages = append(packages, byDir[dir])
		}
		pkg, text := byDir[dir], t.text(file)
		line := buildLine.FindString(text)
		switch {
		case strings.HasSuffix(file, "_test.go"):
			pkg.tests += text + "\n"
			pkg.noteTags(line)
		case !strings.HasSuffix(line, " ignore"):
			pkg.isMain = pkg.isMain || mainPackage.MatchString(text)
		}
	}
	return packages
}

func (t *tree) inOtherModule(dir string) bool {
	return dir != "." && (t.has(path.Join(dir, "go.mod")) || t.inOtherModule(path.Dir(dir)))
}

// noteTags takes the tags of a //go:build line that bring in a cluster's tests.
func (pkg *goPackage) noteTags(line string) {
	expr, err := constraint.Parse(line)
	if err != nil || expr.Eval(func(tag string) bool { return tag == "linux" }) {
		return
	}
	var tags []string
	wanted := expr.Eval(func(tag string) bool {
		if clusterWord.MatchString(tag) && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
		return tag == "linux" || clusterWord.MatchString(tag)
	})
	if wanted {
		pkg.tags = slices.Compact(slices.Sorted(slices.Values(append(pkg.tags, tags...))))
	}
}

// programs returns the directories of the main packages that are not part of the tests.
func (t *tree) programs() (dirs []string) {
	for _, pkg := range t.packages {
		if pkg.isMain && !within(pkg.dir, "test") && !within(pkg.dir, "tools") {
			dirs = append(dirs, pkg.dir)
		}
	}
	return dirs
}

func (t *tree) programName(dir string) string {
	if dir == "." || dir == "cmd" {
		return t.name
	}
	return path.Base(dir)
}
