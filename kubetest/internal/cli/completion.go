package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// addCompletion teaches cmd and its subcommands the values of their flags.
func (a App) addCompletion(cmd *cobra.Command) {
	const noFiles = cobra.ShellCompDirectiveNoFileComp
	// A flag that has separators takes several values in one word, of which the last is completed.
	register := func(flag, separators string, directive cobra.ShellCompDirective,
		values func(*cobra.Command, cluster.Environment) []string) {
		_ = cmd.RegisterFlagCompletionFunc(flag,
			func(cmd *cobra.Command, _ []string, typed string) (matches []string, _ cobra.ShellCompDirective) {
				m, _ := a.Environment()
				done := typed[:strings.LastIndexAny(typed, separators)+1]
				for _, value := range values(cmd, m) {
					if strings.HasPrefix(done+value, typed) {
						matches = append(matches, done+value)
					}
				}
				return matches, directive
			}) // it fails only where cmd has no such flag
	}
	register("deployment", "", noFiles, func(_ *cobra.Command, m cluster.Environment) []string { return m.DeployerNames() })
	register("cluster", "", noFiles, keptNames)
	register("addons", ",", noFiles, addonNames)
	register("option", "", noFiles|cobra.ShellCompDirectiveNoSpace, a.optionKeys)
	register("label-filter", "!&|(), ", noFiles, a.labels)
	register("profile", "", noFiles, a.profiles)
	register("output", "", noFiles, func(*cobra.Command, cluster.Environment) []string { return []string{"json", "text"} })
	for _, sub := range cmd.Commands() {
		a.addCompletion(sub)
	}
}

func keptNames(_ *cobra.Command, m cluster.Environment) (names []string) {
	records, _ := m.Ledger.List()
	for _, record := range records {
		names = append(names, record.Ref.Name+"\t"+record.Ref.Deployment)
	}
	return names
}

func addonNames(_ *cobra.Command, m cluster.Environment) (names []string) {
	for _, addon := range m.Addons {
		names = append(names, addon.Name+"\t"+addon.Summary)
	}
	return append(names, "none")
}

// typedSoFar returns the document of the flags that the command has parsed.
func (a App) typedSoFar(cmd *cobra.Command) *config.Document {
	d := newDocument()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	d.Define(flags, "")
	cmd.Flags().Visit(func(flag *pflag.Flag) { _ = flags.Set(flag.Name, flag.Value.String()) })
	if patch := d.Dialect.Defaults(d, a.getenv); patch != nil {
		d, _ = config.Apply(d, patch)
	}
	return d
}

func (a App) optionKeys(cmd *cobra.Command, m cluster.Environment) (keys []string) {
	deployer, _ := resolve.Deployer(m, a.typedSoFar(cmd))
	for _, option := range resolve.KnownOptions(m, deployer) {
		keys = append(keys, option.Key+"=\t"+option.Help)
	}
	return keys
}

func (a App) profiles(cmd *cobra.Command, _ cluster.Environment) []string {
	d := a.typedSoFar(cmd)
	d.Config.Value = cmp.Or(d.Config.Value, a.getenv("KUBETEST_CONFIG"))
	if file, _ := new(config.Loader).File(d); file != nil {
		return file.Profiles()
	}
	return nil
}

// labels lists those of the job's built-in suite and test binaries. A key press must not start a download or a build.
func (a App) labels(cmd *cobra.Command, m cluster.Environment) []string {
	j, _, _ := a.request([]string{cmd.Root().Name()}, a.typedSoFar(cmd)).Listing(true) // what is typed so far need not be valid
	j.Steps = slices.DeleteFunc(j.Steps, func(s job.Step) bool {
		sources := steps.Sources(job.Job{Steps: []job.Step{s}})
		return len(sources) == 0 || !sources[0].IsBuiltin() && sources[0].Binary == ""
	})
	if len(j.Steps) == 0 {
		return nil
	}
	tests, _ := lifecycle.List(context.WithoutCancel(cmd.Context()), m, j, runner.Unattended(a.redactor))
	labels := map[string]bool{}
	for _, test := range tests {
		for _, label := range test.Labels {
			labels[label] = true
		}
	}
	return slices.Sorted(maps.Keys(labels))
}
