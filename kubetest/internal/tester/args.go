package tester

import (
	"path/filepath"
	"slices"
	"strings"
)

// SplitArgs moves the filters among a suite's arguments into s, so that the
// plan knows of them, and returns the other arguments.
func SplitArgs(s Selection, words []string) (merged Selection, rest []string, problems []error) {
	s.Focus, s.Skip = slices.Clone(s.Focus), slices.Clone(s.Skip)
	for i := 0; i < len(words); i++ {
		word := words[i]
		name, value, joined := flagOf(word)
		if name == "" {
			problems = append(problems, usagef(`--test_args has the stray word %q: it is cut at each space, whatever the quotes; write \s for a space in a pattern, or use --focus, --skip or --label-filter`, word))
			continue
		}
		given := words[i : i+1]
		if !joined && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") && !isSwitch(name) {
			i++
			given, value = words[i-1:i+1], words[i]
		}
		switch name {
		case "ginkgo.focus", "ginkgo.skip", "ginkgo.label-filter":
			if !joined && len(given) == 1 {
				problems = append(problems, usagef("--test_args: %s needs a value", word))
			}
			s.add(name, value)
		case "ginkgo.dry-run", "ginkgo.dryRun":
			problems = append(problems, usagef("--test_args: %s would pass specs without running them; use kubetest list", word))
		case "ginkgo.json-report":
			problems = append(problems, usagef("--test_args: kubetest needs --%s for itself; read result.json, or ask for --ginkgo.junit-report", name))
		case "ginkgo.parallel.process", "ginkgo.parallel.total", "ginkgo.parallel.host", "ginkgo.procs", "ginkgo.nodes", "ginkgo.p":
			problems = append(problems, usagef("--test_args: %s is not for a suite; use --ginkgo-parallel or --shard", word))
		default:
			rest = append(rest, given...)
		}
	}
	return s, rest, problems
}

func (s *Selection) add(flag, value string) {
	switch {
	case flag == "ginkgo.focus":
		s.Focus = append(s.Focus, value)
	case flag == "ginkgo.skip":
		s.Skip = append(s.Skip, value)
	case s.LabelFilter == "":
		s.LabelFilter = value
	case value != "":
		s.LabelFilter = "(" + s.LabelFilter + ") && (" + value + ")"
	}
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

// flagOf splits -name, --name and --name=value. The name of any other word is empty.
func flagOf(word string) (name, value string, joined bool) {
	if !strings.HasPrefix(word, "-") {
		return "", "", false
	}
	return strings.Cut(strings.TrimLeft(word, "-"), "=")
}

// hasFlag reports whether args set the flag to anything but false.
func hasFlag(args []string, flag string) bool {
	return slices.ContainsFunc(args, func(word string) bool {
		name, value, _ := flagOf(word)
		return name == flag && value != "false"
	})
}

// redirect returns args with the reports that they ask for moved to the
// directory that move makes of theirs, so that no invocation overwrites another's.
func redirect(args []string, move func(dir string) string) []string {
	args = slices.Clone(args)
	for i, word := range args {
		name, value, joined := flagOf(word)
		at, prefix := i, strings.TrimSuffix(word, value)
		if !joined && i+1 < len(args) {
			at, prefix, value = i+1, "", args[i+1]
		}
		switch {
		case value == "":
		case name == "report-dir":
			args[at] = prefix + move(value)
		case name == "ginkgo.junit-report" || name == "ginkgo.gojson-report" || name == "ginkgo.teamcity-report":
			args[at] = prefix + filepath.Join(move(filepath.Dir(value)), filepath.Base(value))
		}
	}
	return args
}
