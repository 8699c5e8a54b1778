package tester

import (
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
)

// SplitArgs moves the filters among a suite's arguments into s, so that the
// plan knows of them, and returns the other arguments.
func SplitArgs(s Selection, words []string) (merged Selection, rest []string, problems []error) {
	s.Focus, s.Skip = slices.Clone(s.Focus), slices.Clone(s.Skip)
	for _, flag := range testflag.Parse(words) {
		word, name := flag.Words[0], flag.Name
		if name == "" {
			problems = append(problems, driver.Usagef(`--test_args has the stray word %q: it is cut at each space, whatever the quotes; `+
				`write \s for a space in a pattern, or use --focus, --skip or --label-filter`, word))
			continue
		}
		switch name {
		case "ginkgo.focus", "ginkgo.skip", "ginkgo.label-filter":
			if !flag.HasValue {
				problems = append(problems, driver.Usagef("--test_args: %s needs a value", word))
			}
			s.add(name, flag.Value)
		case "ginkgo.dry-run", "ginkgo.dryRun", "test.list":
			problems = append(problems, driver.Usagef("--test_args: %s would pass tests without running them; use kubetest list", word))
		case "ginkgo.json-report":
			problems = append(problems, driver.Usagef("--test_args: kubetest needs --%s for itself; "+
				"read result.json, or ask for --ginkgo.junit-report", name))
		case "ginkgo.parallel.process", "ginkgo.parallel.total", "ginkgo.parallel.host", "ginkgo.procs", "ginkgo.nodes", "ginkgo.p":
			problems = append(problems, driver.Usagef("--test_args: %s is not for a suite; use --ginkgo-parallel or --shard", word))
		default:
			rest = append(rest, flag.Words...)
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
