package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cli/settings"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
)

// request makes valid jobs of a command line: one, or one for each variant of its matrix.
// Each override stands for a typed flag, and replaces any that is.
func (a App) request(ctx context.Context, root *cobra.Command, argv []string, overrides ...override) ([]lifecycle.Variant, *runFlags, error) {
	var p problems
	flags := a.flags(root, argv, overrides, &p)
	matrix := a.matrix(flags, &p)
	if len(matrix) == 0 {
		only := a.variant(ctx, flags, argv, &p)
		return []lifecycle.Variant{only}, flags, notRemoved(p, flags, only)
	}
	var variants []lifecycle.Variant
	for i, values := range matrix {
		var own problems
		f := a.flags(root, argv, slices.Concat(overrides, values), &own)
		if f.variant = variantName(values); f.cluster != "" && len(matrix) > 1 {
			f.cluster = fmt.Sprintf("%s-%d", f.cluster, i+1)
		}
		variants = append(variants, a.variant(ctx, f, argv, &own))
		p.addNew(own)
	}
	// A rerun leaves out the variants without failures, but for the removal of their kept clusters.
	if slices.ContainsFunc(variants, func(v lifecycle.Variant) bool { return v.Job.Tests.Nothing == "" }) {
		variants = slices.DeleteFunc(variants, func(v lifecycle.Variant) bool { return v.Job.Tests.Nothing != "" && !v.Job.Removes() })
		for i, v := range variants {
			if v.Job.Tests.Nothing != "" {
				variants[i].Job = v.Job.OnlyRemoval()
			}
		}
	}
	return variants, flags, notRemoved(p, flags, variants...)
}

// flags returns those of a run, completed from the environment and the file.
func (a App) flags(root *cobra.Command, argv []string, overrides []override, p *problems) *runFlags {
	f := parseRun(root, argv[1:], p)
	for _, axis := range f.matrix {
		if len(overrides) == 0 && f.outranks(axis, func(settings.Setting) bool { return false }) {
			p.addf("--matrix %s sets what another flag does too; drop one", axis)
		}
	}
	for _, o := range overrides {
		p.add(o.apply(f.set))
	}
	blankCommand := f.set.Changed("test-cmd") && f.testCmd == ""
	a.fill(f, p)
	if f.blankCommand = blankCommand; !f.set.Changed("test") {
		f.test = f.impliesTest()
	}
	if slices.ContainsFunc(a.Deployers, func(d deployers.Definition) bool { return d.Name == f.deployment && d.PerRun }) {
		if f.dropInstallation(); f.tests() && !f.up && f.cluster == "" {
			f.up, f.down = true, true
		}
	}
	return f
}

// variant makes a job of the flags, which is valid only if p stays empty.
func (a App) variant(ctx context.Context, f *runFlags, argv []string, p *problems) lifecycle.Variant {
	environment, j := a.job(ctx, f, argv, p)
	if len(*p) == 0 && f.old.Soak && !f.up && len(j.Clusters.Names) > 0 {
		var notice string
		if f.up, notice = f.old.Soaks(ctx, environment, j, f.dryRun); f.up {
			f.cluster = j.Clusters.Names[0]
			environment, j = a.job(ctx, f, argv, p)
		}
		j.Notices = append(j.Notices, notice)
	}
	return lifecycle.Variant{Job: j, Environment: environment}
}

// notRemoved returns the problems as an error, which says what a refused --down leaves.
// It is not removed, since the fault may be a misspelt --cluster, or a test that the user means to mend and run.
func notRemoved(p problems, f *runFlags, variants ...lifecycle.Variant) error {
	err := p.err()
	if err == nil || !f.down || f.up {
		return err
	}
	for _, v := range variants {
		for _, name := range v.Job.Clusters.Names {
			if v.Job.Clusters.Recorded() {
				err = fmt.Errorf("%w\nnothing was done, so cluster %s is still up; remove it with: %s", err, name, cluster.RemoveCommand(name))
			}
		}
	}
	return err
}
