package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

func isTest(s job.Step) bool { return s.Action.IsTest() }

// applies returns a test for a step that applies the path, or any path if that is "".
func applies(path string) func(job.Step) bool {
	return func(s job.Step) bool {
		apply, ok := s.Action.(*steps.Apply)
		return ok && (path == "" || under(s.Dir, apply.Path) == absolute(path))
	}
}

// dropInstallation leaves out what the file would install, for a deployment that has no cluster to take it.
func (f *runFlags) dropInstallation() {
	count := func() int { return len(f.images) + len(f.addons) + len(f.apply) + len(f.file.steps) }
	before := count()
	for flag, values := range map[string]*[]string{"image": &f.images, "addons": &f.addons, "apply": &f.apply} {
		if !f.typed[flag] {
			*values = nil
		}
	}
	if f.file.steps = slices.DeleteFunc(slices.Clone(f.file.steps), applies("")); count() < before {
		f.notices = append(f.notices, "the "+f.deployment+" deployment has no cluster, so the file's images, add-ons and manifests are left out")
	}
}

// fileSteps divides the file's steps into those before its first test, and the rest.
func (f *runFlags) fileSteps() (setUp, rest []job.Step) {
	all := f.file.steps
	if first := slices.IndexFunc(all, isTest); first >= 0 {
		return slices.Clone(all[:first]), slices.Clone(all[first:])
	}
	return slices.Clone(all), nil
}

// hasCommand reports whether a flag, or the words after --, name a test command.
func (f *runFlags) hasCommand() bool { return f.testCmd != "" || len(f.command) > 0 }

// tests reports whether the run has a test phase.
func (f *runFlags) tests() bool { return f.test || f.hasCommand() }

// impliesTest reports whether the settings are of use to tests alone, which would otherwise pass without running.
func (f *runFlags) impliesTest() bool {
	_, rest := f.fileSteps()
	old := f.old.Provider != "" || legacy.Scripted(f.deployment)
	return len(rest) > 0 && !f.typedPhases() || slices.ContainsFunc(testFlags(), func(name string) bool {
		// The old wrappers pass these two to every job.
		return f.says(name) && (!old || name != "test_args" && name != "ginkgo-parallel")
	})
}

// steps gives the job its set-up and its tests: the file's, then those of the flags, within those of the old kubetest.
func (a App) steps(f *runFlags, old legacy.Request, j *job.Job, p *problems) {
	setUp, rest := f.fileSteps()
	j.FileEnv = slices.DeleteFunc(slices.Clone(f.env), func(entry string) bool { return slices.Contains(f.typedEnv, entry) })
	for _, path := range f.apply {
		if path == "" || !slices.ContainsFunc(setUp, applies(path)) {
			setUp = append(setUp, job.Step{Action: &steps.Apply{Path: portable(expandHome(path))}})
		}
	}
	if len(rest) > 0 && !f.tests() && f.up && f.down {
		j.Notices = append(j.Notices, "the tests of "+configFile+" do not run without --test")
	}
	if !f.test || f.typed["suite"] || f.typed["test-cmd"] || len(f.command) > 0 {
		rest = nil // typed tests replace the file's
	}

	suites := slices.DeleteFunc(slices.Clone(f.suites), func(suite string) bool { return suite == "" })
	if len(suites) == 0 && len(rest) == 0 && f.test && !f.hasCommand() {
		suites = []string{"builtin"}
	}
	if !f.tests() {
		suites = nil
	}
	if old.Upstream = f.scripted && slices.Equal(suites, []string{"kubernetes"}); old.Upstream {
		suites = nil
	}
	for _, pattern := range suites {
		rest = append(rest, job.Step{Action: &steps.Suite{Pattern: portable(expandHome(pattern))}})
	}
	if len(f.command) > 0 {
		rest = append(rest, job.Step{Action: &steps.Test{Command: f.command, Unfiltered: true}})
	}
	if f.testCmd != "" {
		name := "Test"
		if len(rest) > 0 || old.Upstream {
			name = "TestCmd"
		}
		command := append([]string{expandHome(a.expand(f.testCmd))}, f.testCmdArgs...)
		old.Command = []job.Step{{Name: cmp.Or(f.old.TestCmdName, name), Origin: "--test-cmd", Action: &steps.Test{Command: command, Unfiltered: true}}}
		if f.scripted && !f.dryRun {
			p.add(old.Tree.CheckCommand(*j, command))
		}
	} else if len(f.testCmdArgs) > 0 {
		p.addf("--test-cmd-args needs --test-cmd")
	}
	if len(rest) > 0 && rest[0].Origin == "" && len(suites) <= 1 && !old.Upstream {
		rest[0].Name = "Test"
	}
	if last := len(rest) - 1; len(f.command) > 0 && rest[last].Name == "" && f.testCmd == "" {
		rest[last].Name = "TestCmd" // as under --test-cmd, which a rerun line spells it with
	}

	if f.up || f.tests() || !f.down && len(f.apply) > 0 {
		j.SetUp = setUp
	}
	j.Steps = rest
	nameSteps(j, old.Command, p)
	a.selectTests(f, old, j, p)
	p.add(f.old.Apply(old, j)...)
	if f.upgrade != "" && f.tests() {
		addUpgrade(f, j)
	} else if f.typed["control-plane-only"] {
		p.addf("--control-plane-only needs --upgrade; in a file, put it in the upgrade step")
	}
}

// nameSteps gives every step a name that is its alone, and that is the same on every machine.
func nameSteps(j *job.Job, others []job.Step, p *problems) {
	taken := map[string]bool{}
	for _, s := range slices.Concat(j.AllSteps(), others) {
		if s.Name != "" && taken[s.Name] {
			p.addf("%s: two steps are named %q; rename one", cmp.Or(s.Origin, configFile), s.Name)
		}
		taken[s.Name] = true
	}
	for _, list := range [][]job.Step{j.SetUp, j.Steps} {
		for i, s := range list {
			for n, name := 2, s.Action.Title(); list[i].Name == ""; n++ {
				if !taken[name] {
					list[i].Name, taken[name] = name, true
				}
				name = fmt.Sprintf("%s (%d)", s.Action.Title(), n)
			}
		}
	}
}

// addUpgrade has the job's tests followed by an upgrade, and then by themselves.
func addUpgrade(f *runFlags, j *job.Job) {
	again := slices.DeleteFunc(slices.Clone(j.Steps), func(s job.Step) bool { return !isTest(s) })
	for i, s := range again {
		again[i].Name += " after upgrade"
		if suite, ok := s.Action.(*steps.Suite); ok {
			later := *suite
			later.Without = []string{steps.UpgradeLabel}
			again[i].Action = &later
		}
	}
	upgrade := job.Step{Name: "Upgrade", Origin: "--upgrade", Action: &steps.Upgrade{Version: f.upgrade, ControlPlaneOnly: f.controlPlaneOnly}}
	j.Steps = slices.Concat(j.Steps, []job.Step{upgrade}, again)
}

// selectTests hands the flags about tests to the job and its suites, and reports those that would reach nothing.
func (a App) selectTests(f *runFlags, old legacy.Request, j *job.Job, p *problems) {
	j.Tests = job.Tests{Parallel: int(f.parallel), Retries: f.retries, Repeat: f.repeat, UntilItFails: f.untilItFails, Fresh: f.fresh}
	hasSuite := slices.ContainsFunc(j.Steps, func(s job.Step) bool {
		_, ok := s.Action.(*steps.Suite)
		return ok
	})
	byScript := !hasSuite && (old.Upstream || f.old.Kubemark() && f.testCmd == "")
	if !byScript && (len(j.Steps) > 0 || len(old.Command) > 0 && !f.scripted) {
		args := a.selection(f, &j.Tests, p)
		for i, s := range j.Steps {
			if suite, ok := s.Action.(*steps.Suite); ok {
				own := *suite
				own.Tags, own.Args, own.Race, own.Cover = slices.Concat(suite.Tags, f.tags), slices.Concat(suite.Args, args), f.race, f.cover
				j.Steps[i].Action = &own
			}
		}
	}
	if hasSuite {
		return
	}

	passedOn := []string{"focus", "skip", "label-filter", "test_args", "ginkgo-parallel"}
	forSuites := []string{"test_args", "ginkgo-parallel", "tags", "race", "cover"}
	if !slices.ContainsFunc(j.Steps, func(s job.Step) bool { return isTest(s) && s.Origin != "" }) { // the file's commands are selected by name
		forSuites = append(forSuites, passedOn...)
	}
	for _, name := range testFlags() {
		switch {
		case !f.says(name), byScript && slices.Contains(passedOn, name), f.scripted && name == "ginkgo-parallel":
		case !f.tests() && !byScript || f.scripted && name == "test_args":
			j.Notices = append(j.Notices, "--"+name+" has no effect without --test")
		case slices.Contains([]string{"suite", "repeat", "until-it-fails", "upgrade"}, name):
		case f.scripted:
			p.addf("--%s needs a suite that kubetest can list, which a tree's script is not; name the test binary with --suite", name)
		case slices.Contains(forSuites, name):
			p.addf("--%s is for suites and would not reach a command; use --suite, or give the command arguments of its own", name)
		}
	}
}

// checkSteps finds the faults of a job's steps that need no cluster to show.
func checkSteps(f *runFlags, j job.Job, p *problems) {
	for _, s := range j.AllSteps() {
		checker, ok := s.Action.(job.Checker)
		if _, command := s.Action.(*steps.Test); !ok || command && f.dryRun {
			continue
		}
		if err := checker.Check(j, s); err != nil && s.Origin != "" {
			p.addNew(problems{fmt.Errorf("%s: %w", s.Origin, err)})
		} else if err != nil {
			p.addNew(problems{err})
		}
	}
}

func hasBuiltin(j job.Job) bool {
	return slices.ContainsFunc(steps.Sources(j), tester.Source.IsBuiltin)
}
