package project

import (
	"path"
	"regexp"
	"slices"
)

var kuttlSuite = regexp.MustCompile(`(?m)^apiVersion: ["']?kuttl\.dev/`)

// toolCommands returns the commands that run the tests which are written for chainsaw or kuttl, with a JUnit report of each test.
func (t *tree) toolCommands() (commands [][]string) {
	var chainsaw, kuttl []string
	for _, file := range t.files {
		switch name := path.Base(file); {
		case name == "chainsaw-test.yaml" || name == "chainsaw-test.yml":
			chainsaw = append(chainsaw, path.Dir(file))
		case isYAML(file) && kuttlSuite.MatchString(t.text(file)):
			for _, dir := range decode[struct {
				TestDirs []string `yaml:"testDirs"`
			}](t, file).TestDirs {
				kuttl = append(kuttl, local(path.Clean(dir)))
			}
		}
	}
	if len(chainsaw) > 0 {
		commands = append(commands,
			[]string{"chainsaw", "test", local(commonDir(chainsaw)), "--report-format=JUNIT-TEST", "--report-path=$(ARTIFACTS)"})
	}
	if len(kuttl) > 0 {
		slices.Sort(kuttl)
		commands = append(commands, slices.Concat([]string{"kubectl", "kuttl", "test"}, slices.Compact(kuttl),
			[]string{"--start-kind=false", "--report=xml", "--artifacts-dir=$(ARTIFACTS)"}))
	}
	return commands
}

// commonDir returns the deepest directory that holds them all.
func commonDir(dirs []string) string {
	parent := dirs[0]
	for slices.ContainsFunc(dirs, func(dir string) bool { return !within(dir, parent) }) {
		parent = path.Dir(parent)
	}
	return parent
}
