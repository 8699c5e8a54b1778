package project

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/kubetest/kubetest/internal/plaintext"
)

// maxFile is above the size of any file that a person writes, and of a bundle of CRDs.
const maxFile = 16 << 20

// notTheProduct matches the directories that hold others' code, tools, samples or output.
var notTheProduct = regexp.MustCompile(`^(?:[._].*|vendor.*|node_modules|third_party|testdata|docs?|site|examples?|samples|hack|bin|dist)$`)

// tree is the files of a project. Its paths are relative, with slashes.
type tree struct {
	fs.FS
	name     string
	module   *modfile.File // nil if there is none
	files    []string      // the shallowest first
	packages []*goPackage
}

func readTree(files fs.FS, name string) (*tree, error) {
	t := &tree{FS: files, name: name}
	err := fs.WalkDir(files, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case file == ".":
			return err
		case err != nil: // what cannot be read is not used
		case entry.IsDir() && notTheProduct.MatchString(entry.Name()):
			return fs.SkipDir
		case !entry.IsDir():
			t.files = append(t.files, file)
		}
		return nil
	})
	slices.SortStableFunc(t.files, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	if parsed, err := modfile.Parse("go.mod", []byte(t.text("go.mod")), nil); err == nil && parsed.Module != nil {
		unversioned, _, _ := module.SplitPathVersion(parsed.Module.Mod.Path)
		t.module, t.name = parsed, path.Base(unversioned)
		t.packages = t.readPackages()
	}
	return t, err
}

func (t *tree) has(file string) bool {
	_, err := fs.Stat(t, file)
	return err == nil
}

// text returns that of a file, or "".
func (t *tree) text(file string) string {
	if info, err := fs.Stat(t, file); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return ""
	}
	data, _ := fs.ReadFile(t, file)
	text, err := plaintext.Decode(data)
	if err != nil {
		text = string(data) // a stray byte in a comment need not hide the rest
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// decode fills in what it can of a value from a YAML file.
func decode[T any](t *tree, file string) (value T) {
	_ = yaml.Unmarshal([]byte(t.text(file)), &value)
	return value
}

// under returns the files at any depth of a directory.
func (t *tree) under(dir string) []string {
	return slices.DeleteFunc(slices.Clone(t.files), func(file string) bool { return !within(file, dir) })
}

func within(file, dir string) bool { return dir == "." || strings.HasPrefix(file+"/", dir+"/") }

// requirement returns the version of a module that the project is built with, or "".
func (t *tree) requirement(modulePath string) (version string) {
	if t.module == nil {
		return ""
	}
	for _, required := range t.module.Require {
		if required.Mod.Path == modulePath {
			version = required.Mod.Version
		}
	}
	for _, replaced := range t.module.Replace {
		if replaced.Old.Path == modulePath && (replaced.Old.Version == "" || replaced.Old.Version == version) {
			return replaced.New.Version
		}
	}
	return version
}

// local spells a path as the file does.
func local(file string) string {
	if file == "." {
		return file
	}
	return "./" + file
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// alike reports whether one name holds the other, but for case and punctuation.
func alike(a, b string) bool {
	a, b = squeezed(a), squeezed(b)
	return a != "" && b != "" && (strings.Contains(a, b) || strings.Contains(b, a))
}

func squeezed(name string) string { return notAlphanumeric.ReplaceAllString(strings.ToLower(name), "") }
