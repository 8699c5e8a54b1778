package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// rerunCommand spells the run again, without what selects specs or publishes results.
func rerunCommand(program string, f *runFlags) []string {
	dropped := []string{
		"focus", "skip", "label-filter", "specs-file", "shard", "timings", "rerun-failed", "clusters",
		"dump", "upload", "stage", "publish", "save", "output", "config", "profile", "stage-suffix", "no-allow-dup",
	}
	if f.up {
		dropped = append(dropped, "cluster")
	}
	command := []string{program}
	if f.file.read { // its values are spelled out, and its selection must not come back
		command = append(command, "--config="+noConfig)
	}
	// A script's tests are repeated whole.
	whole := f.scripted && (f.suite == "" || f.suite == "kubernetes")
	if whole {
		dropped = slices.DeleteFunc(dropped, func(name string) bool { return name == "focus" || name == "skip" || name == "label-filter" })
	}
	if !f.up {
		dropped = slices.DeleteFunc(dropped, func(name string) bool { return name == "save" })
	}
	f.set.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Name == "test_args" && !whole {
			values = slices.DeleteFunc([]string{f.argsLessSelection()}, func(s string) bool { return s == "" })
		}
		for _, value := range values {
			if slices.Contains(dropped, flag.Name) || legacy.IsAlias(flag) {
				continue
			}
			if value != "" && value == flag.NoOptDefVal {
				command = append(command, "--"+flag.Name)
			} else {
				command = append(command, "--"+flag.Name+"="+value)
			}
		}
	})
	return command
}

// argsLessSelection returns --test_args without the words that select specs.
func (f *selectionFlags) argsLessSelection() string {
	_, rest, _ := tester.SplitArgs(tester.Selection{}, strings.Fields(f.testArgs))
	return strings.Join(rest, " ")
}
