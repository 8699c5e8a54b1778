package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/junit"
)

// casesOf returns the files' cases as tests, each once and with a name of its own.
func casesOf(files []junit.File) (tests []events.Test) {
	at, taken := map[junit.Case]int{}, map[string]int{}
	for _, file := range files {
		for _, c := range withoutParents(file.Cases) {
			test := events.Test{Status: c.Status, Seconds: c.Seconds, Message: driver.Beginning(messageOf(c))}
			test.InJUnit = junit.OnDashboards(file.Name) && file.Err == nil
			key := junit.Case{Suite: c.Suite, Class: c.Class, Name: c.Name}
			if i, seen := at[key]; seen {
				if junit.Worse(test.Status, tests[i].Status) {
					test.Name, test.Package = tests[i].Name, tests[i].Package
					tests[i] = test
				} else if test.Status == tests[i].Status {
					tests[i].InJUnit = tests[i].InJUnit || test.InJUnit
				}
				continue
			}
			test.Name, test.Package = nameOf(c, file.Name), driver.Beginning(c.Suite)
			taken[test.Name]++
			if taken[test.Name] > 1 {
				test.Name = fmt.Sprintf("%s (%s)", test.Name, cmp.Or(c.Suite, fmt.Sprint(taken[test.Name])))
			}
			at[key], tests = len(tests), append(tests, test)
		}
	}
	return tests
}

// passedFrames names what passed and is not among the tests: suites' setup, and the parents of Go subtests.
// Each is a test only when it fails, so a retry that lacks it has not left it out.
func passedFrames(files []junit.File, tests []events.Test) (names []string) {
	seen := map[string]bool{}
	for _, test := range tests {
		seen[test.Name] = true
	}
	for _, file := range files {
		for _, c := range slices.Concat(file.Setup, file.Cases) {
			if name := nameOf(c, file.Name); c.Status == events.Passed && !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
	}
	return names
}

func nameOf(c junit.Case, file string) string {
	owner := cmp.Or(c.Class, c.Suite)
	if c.Name == "" || owner == "" || c.Name == owner {
		return driver.Beginning(cmp.Or(c.Name, owner, file))
	}
	return driver.Beginning(owner + ": " + c.Name)
}

func messageOf(c junit.Case) string {
	switch c.Status {
	case events.Passed:
		return ""
	case events.Flaky:
		return strings.TrimSpace("passed on a retry. " + c.Message)
	}
	return cmp.Or(driver.Reason(c.Message), string(c.Status))
}

// withoutParents leaves out each Go test that has subtests, unless they do not account for its trouble.
func withoutParents(cases []junit.Case) []junit.Case {
	worst := map[junit.Case]events.Status{}
	for _, c := range cases {
		for name := range parents(c.Name) {
			key := junit.Case{Suite: c.Suite, Class: c.Class, Name: name}
			if strings.HasPrefix(name, "Test") && junit.Worse(c.Status, worst[key]) {
				worst[key] = c.Status
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(cases), func(c junit.Case) bool {
		below, isParent := worst[junit.Case{Suite: c.Suite, Class: c.Class, Name: c.Name}]
		return isParent && (c.Status == events.Passed || !junit.Worse(c.Status, below))
	})
}

// judge returns the faults that no case shows, and the failed cases as one error.
func judge(files []junit.File, cases []events.Test, output findings) (faults []error, failed error) {
	for _, file := range files {
		if file.Err != nil {
			faults = append(faults, fmt.Errorf("its report %s is unreadable: %w", file.Name, file.Err))
		} else if file.Miscounted {
			faults = append(faults, fmt.Errorf("its report %s counts failures", file.Name))
		}
	}
	var names []string
	ran := 0
	for _, c := range cases {
		if c.Status != events.Skipped {
			ran++
		}
		if c.Status == events.Failed {
			names = append(names, c.Name)
		}
	}
	if len(names) > 0 {
		failed = fmt.Errorf("its JUnit has %s: %s", driver.Count(len(names), "failed test"), driver.Abridge(names, driver.MaxListed, ", "))
	}
	switch {
	case output.cached != "":
		faults = append(faults, fmt.Errorf("go test answered from its cache (%s), which tests no cluster; give it -count=1", output.cached))
	case len(faults) > 0 || ran > 0:
	case len(files) > 0:
		faults = append(faults, fmt.Errorf("no test ran: its JUnit has %s", driver.Count(len(cases), "skipped test")))
	case output.empty != "" && !output.ran:
		faults = append(faults, errors.New("no test ran: its output says "+output.empty))
	}
	return faults, failed
}
