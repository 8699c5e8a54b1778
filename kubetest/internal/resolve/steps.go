package resolve

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

func isTest(s job.Step) bool { return s.Action.IsTest() }

func isSuite(s job.Step) bool {
	_, ok := s.Action.(*steps.Suite)
	return ok
}

// applies returns a test for a step that applies the path, or any path if that is "".
func applies(path string) func(job.Step) bool {
	return func(s job.Step) bool {
		apply, ok := s.Action.(*steps.Apply)
		return ok && (path == "" || config.Under(s.Dir, apply.Path) == config.Absolute(path))
	}
}

// dropInstallation leaves out what the file would install, for a deployment that has no cluster to take it.
func (r *resolver) dropInstallation() {
	count := func() int { return len(r.Images.Value) + len(r.Addons.Value) + len(r.Apply.Value) + len(r.Steps.Value) }
	before := count()
	if !r.Images.Typed() {
		r.Images.Value = nil
	}
	if !r.Addons.Typed() {
		r.Addons.Value = nil
	}
	if !r.Apply.Typed() {
		r.Apply.Value = nil
	}
	r.Steps.Value = slices.DeleteFunc(slices.Clone(r.Steps.Value), func(s job.Step) bool {
		_, installs := s.Action.(*steps.Helm)
		return installs || applies("")(s)
	})
	if count() < before {
		r.notice("the %s deployment has no cluster, so the file's images, add-ons and manifests are left out", r.Deployment.Value)
	}
}

// setUpSteps returns the file's steps before its first test, and then those of --apply.
func (r *resolver) setUpSteps() []job.Step {
	setUp, _ := r.Steps.Value.Divide()
	for _, path := range r.Apply.Value {
		if path == "" || !slices.ContainsFunc(setUp, applies(path)) {
			setUp = append(setUp, job.Step{Action: &steps.Apply{Path: config.Portable(config.ExpandHome(path))}})
		}
	}
	return setUp
}

// steps gives the job its set-up and its tests: the file's, then those of the flags.
func (r *resolver) steps() {
	_, rest := r.Steps.Value.Divide()
	if r.Up.Value || r.Tests() || !r.Down.Value && len(r.Apply.Value) > 0 {
		r.job.SetUp = r.setUpSteps()
	}
	if len(rest) > 0 && !r.Tests() && r.Up.Value && r.Down.Value {
		r.notice("the tests of %s do not run without --test", config.FileName)
	}
	if !r.Test.Value || r.Suites.Typed() || r.TypedCommand() {
		rest = nil // typed tests replace the file's
	}
	r.job.Steps = r.addTests(rest)
	r.nameSteps()
}

// addTests returns the file's tests, followed by those of the flags.
func (r *resolver) addTests(all []job.Step) []job.Step {
	suites := slices.DeleteFunc(slices.Clone(r.Suites.Value), func(suite string) bool { return suite == "" })
	switch {
	case !r.Tests() || r.dialect.OwnTests:
		suites = nil
	case len(suites) == 0 && len(all) == 0 && !r.HasCommand():
		suites = []string{"builtin"}
	}
	for _, pattern := range suites {
		all = append(all, job.Step{Action: &steps.Suite{Pattern: config.Portable(config.ExpandHome(pattern))}})
	}
	if words := r.Command.Value; len(words) > 0 {
		command := job.Step{Action: &steps.Test{Command: words, Unfiltered: true}}
		if r.TestCmd.Value == "" {
			command.Name = "TestCmd" // as under --test-cmd, which a rerun line spells it with
		}
		all = append(all, command)
	}
	if program := r.TestCmd.Value; program != "" {
		words := append([]string{config.ExpandHome(os.Expand(program, r.request.getenv))}, r.TestCmdArgs.Value...)
		all = append(all, job.Step{Name: "TestCmd", Origin: config.TestCmdOrigin, Action: &steps.Test{Command: words, Unfiltered: true}})
	} else if len(r.TestCmdArgs.Value) > 0 {
		r.problems.Addf("--test-cmd-args needs --test-cmd")
	}
	if len(all) > 0 && (all[0].Origin == "" || all[0].Origin == config.TestCmdOrigin) && len(suites) <= 1 && !r.dialect.OwnTests {
		all[0].Name = "Test"
	}
	return all
}

// nameSteps gives every step a name that is its alone, and that is the same on every machine.
func (r *resolver) nameSteps() {
	taken := map[string]bool{}
	for _, s := range r.job.AllSteps() {
		if s.Name != "" && taken[s.Name] {
			r.problems.Addf("%s: two steps are named %q; rename one", cmp.Or(s.Origin, config.FileName), s.Name)
		}
		taken[s.Name] = true
	}
	used := map[string]int{}
	for _, list := range [][]job.Step{r.job.SetUp, r.job.Steps} {
		for i := range list {
			title := list[i].Action.Title()
			for list[i].Name == "" {
				used[title]++
				name := title
				if used[title] > 1 {
					name = fmt.Sprintf("%s (%d)", title, used[title])
				}
				if !taken[name] {
					list[i].Name, taken[name] = name, true
				}
			}
		}
	}
}

// addUpgrade has the job's tests followed by the upgrade of --upgrade, and then by themselves.
func (r *resolver) addUpgrade() {
	if r.Upgrade.Value == "" || !r.Tests() {
		if r.ControlPlaneOnly.Typed() {
			r.problems.Addf("--control-plane-only needs --upgrade; in a file, put it in the upgrade step")
		}
		return
	}
	again := slices.DeleteFunc(slices.Clone(r.job.Steps), func(s job.Step) bool { return !isTest(s) })
	for i, s := range again {
		again[i].Name += " after upgrade"
		if suite, ok := s.Action.(*steps.Suite); ok {
			later := *suite
			later.Without = []string{steps.UpgradeLabel}
			again[i].Action = &later
		}
	}
	upgrade := &steps.Upgrade{Version: r.Upgrade.Value, ControlPlaneOnly: r.ControlPlaneOnly.Value}
	r.job.Steps = slices.Concat(r.job.Steps, []job.Step{{Name: "Upgrade", Origin: "--upgrade", Action: upgrade}}, again)
}

// checkSteps finds the faults of the job's steps that need no cluster to show.
func (r *resolver) checkSteps() {
	for _, s := range r.job.AllSteps() {
		checker, ok := s.Action.(job.Checker)
		if _, command := s.Action.(*steps.Test); !ok || command && r.DryRun.Value {
			continue
		}
		err := checker.Check(r.job, s)
		if err != nil && s.Origin != "" {
			err = fmt.Errorf("%s: %w", s.Origin, err)
		}
		r.problems.Add(err)
	}
}

func (r *resolver) hasBuiltin() bool {
	return slices.ContainsFunc(steps.Sources(r.job), tester.Source.IsBuiltin)
}
