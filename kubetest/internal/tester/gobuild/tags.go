package gobuild

import (
	"bufio"
	"fmt"
	"go/build/constraint"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// leftOut says which test files were not compiled for want of a build tag, or returns "". A
// pattern does not even match a package whose every file needs one, so its tree is searched.
func leftOut(packages []listed, root string, tree bool) string {
	var files []string
	seen := map[string]bool{}
	for _, p := range packages {
		seen[p.Dir] = true
		for _, name := range p.IgnoredGoFiles {
			files = append(files, filepath.Join(p.Dir, name))
		}
	}
	if tree && root != "" {
		files = append(files, filesOutside(root, seen)...)
	}
	needed := map[string]bool{}
	var names []string
	for _, file := range files {
		if tags := neededTags(file); len(tags) > 0 {
			names = append(names, strings.TrimPrefix(file, root+string(filepath.Separator)))
			for _, tag := range tags {
				needed[tag] = true
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("a build tag leaves out %s; to run the tests there, add --tags=%s",
		driver.Abridge(names, 3, ", "), strings.Join(slices.Sorted(maps.Keys(needed)), ","))
}

// filesOutside returns the files that "./..." reaches under root, but for those of the known directories.
func filesOutside(root string, known map[string]bool) (files []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return nil // what we cannot read, go cannot either
		}
		name := entry.Name()
		if !entry.IsDir() {
			if !known[filepath.Dir(path)] {
				files = append(files, path)
			}
			return nil
		}
		_, missing := os.Stat(filepath.Join(path, "go.mod"))
		if missing == nil || name == "testdata" || name == "vendor" || name[0] == '.' || name[0] == '_' {
			return fs.SkipDir
		}
		return nil
	})
	return files
}

// platformTags are those that the machine decides, not the user.
const platformTags = " ignore cgo gc gccgo race unix aix android darwin dragonfly freebsd illumos ios js" +
	" linux netbsd openbsd plan9 solaris wasip1 windows" +
	" 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x wasm "

// neededTags returns the tags that a test file's //go:build line asks for.
func neededTags(path string) []string {
	if !strings.HasSuffix(path, "_test.go") {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan() && !strings.HasPrefix(lines.Text(), "package "); {
		if expr, err := constraint.Parse(strings.TrimPrefix(lines.Text(), "\uFEFF")); err == nil {
			return wanted(expr)
		}
	}
	return nil
}

func wanted(expr constraint.Expr) []string {
	switch expr := expr.(type) {
	case *constraint.AndExpr:
		return append(wanted(expr.X), wanted(expr.Y)...)
	case *constraint.OrExpr:
		if tags := wanted(expr.X); len(tags) > 0 {
			return tags
		}
		return wanted(expr.Y)
	case *constraint.TagExpr:
		if !strings.Contains(platformTags, " "+expr.Tag+" ") && !strings.Contains(expr.Tag, ".") {
			return []string{expr.Tag}
		}
	}
	return nil
}
