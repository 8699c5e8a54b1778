// Package testflag reads and changes the arguments that the user gives to a test binary.
package testflag

import (
	"path/filepath"
	"slices"
	"strings"
)

// Flag is one flag, or a stray word, which has no Name.
type Flag struct {
	Name, Value string
	// HasValue tells an empty value from none.
	HasValue bool
	Words    []string // as they were given
}

// Args is a command line.
type Args []Flag

// Parse splits words into flags. A word after a flag is its value, unless the flag is known to take none.
func Parse(words []string) (args Args) {
	for i := 0; i < len(words); i++ {
		flag := Flag{Words: words[i : i+1]}
		if strings.HasPrefix(words[i], "-") {
			flag.Name, flag.Value, flag.HasValue = strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		}
		if flag.Name != "" && !flag.HasValue && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") && !isSwitch(flag.Name) {
			i++
			flag.Words, flag.Value, flag.HasValue = words[i-1:i+1], words[i], true
		}
		args = append(args, flag)
	}
	return args
}

// isSwitch knows the flags of Ginkgo and Go that take no value. Go's flag
// package would ignore every flag after a word that follows one.
func isSwitch(name string) bool {
	return slices.Contains([]string{
		"ginkgo.v", "ginkgo.vv", "ginkgo.succinct", "ginkgo.trace", "ginkgo.no-color", "ginkgo.fail-fast", "ginkgo.dry-run",
		"ginkgo.fail-on-pending", "ginkgo.fail-on-empty", "ginkgo.randomize-all", "ginkgo.show-node-events",
		"ginkgo.silence-skips", "ginkgo.force-newlines", "ginkgo.github-output", "test.v", "test.short", "test.failfast",
	}, name)
}

// Words returns the command line.
func (a Args) Words() (words []string) {
	for _, flag := range a {
		words = append(words, flag.Words...)
	}
	return words
}

// Lookup returns the last flag of a name, which is the one that counts.
func (a Args) Lookup(name string) (Flag, bool) {
	for _, flag := range slices.Backward(a) {
		if flag.Name == name {
			return flag, true
		}
	}
	return Flag{}, false
}

// Has reports whether a flag is set to anything but false.
func (a Args) Has(name string) bool {
	flag, found := a.Lookup(name)
	return found && flag.Value != "false"
}

// Without returns the arguments less the named flags. A name that ends in a dot stands for all that begin with it.
func (a Args) Without(names ...string) Args {
	return slices.DeleteFunc(slices.Clone(a), func(flag Flag) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return flag.Name == name || strings.HasSuffix(name, ".") && strings.HasPrefix(flag.Name, name)
		})
	})
}

// Redirect returns the arguments with the reports that they ask for moved to the
// directory that move makes of theirs, so that no start of a suite overwrites another's.
func (a Args) Redirect(move func(dir string) string) Args {
	a = slices.Clone(a)
	for i, flag := range a {
		switch {
		case flag.Value == "" || strings.HasPrefix(flag.Value, "$(ARTIFACTS)"): // which is itself moved
			continue
		case flag.Name == "report-dir":
			a[i].Value = move(flag.Value)
		case flag.Name == "ginkgo.junit-report" || flag.Name == "ginkgo.gojson-report" || flag.Name == "ginkgo.teamcity-report":
			a[i].Value = filepath.Join(move(filepath.Dir(flag.Value)), filepath.Base(flag.Value))
		default:
			continue
		}
		a[i].Words = []string{"--" + flag.Name + "=" + a[i].Value}
	}
	return a
}
