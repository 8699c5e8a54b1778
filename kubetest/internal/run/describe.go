package run

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/signals/proc"
)

// Description is a step as --dry-run shows it.
type Description struct {
	Name     string   `json:"name"`
	Cluster  string   `json:"cluster,omitempty"`
	Does     string   `json:"does"`
	Commands []string `json:"commands,omitempty"`
	Env      []string `json:"env,omitempty"` // what the commands get beside the user's environment
}

// Describe returns the steps of a run in which nothing fails. It does no I/O.
func Describe(m Machine, c Config) []Description {
	if c.Tree.Dir != "" {
		c.Clusters.Options = withOption(c.Clusters.Options, TreeOption, c.Tree.Dir)
	}
	plan := NewPlan(c)
	steps := slices.Concat(slices.Concat(plan.Work, plan.Teardown)...)
	if c.Upload != nil {
		steps = append(steps, Step{Name: "Upload", Action: upload})
	}
	descriptions := []Description{}
	var exported []string
	for _, step := range steps {
		quietDump := step.Action == dumpLogs && step.Subject == "" && (c.SkipDump || !c.HasTests() && !c.Down && !c.Clusters.Replace)
		if quietDump || step.Action == down && !c.Down {
			continue
		}
		descriptions = append(descriptions, c.describe(m, step, &exported))
	}
	return descriptions
}

func (c Config) describe(m Machine, step Step, exported *[]string) Description {
	d := Description{Name: step.Name, Cluster: step.Cluster}
	ref, deployer := c.newRef(m, step.Cluster, "ID", time.Time{}), c.Clusters.Deployer
	var scripts deployers.Commands
	if commander, ok := deployer.New(m.SilentHost()).(deployers.Commander); ok {
		want := deployers.Spec{Nodes: c.Clusters.Nodes, Version: c.Release.Extract.Version(), VersionChosen: c.Release.Chosen}
		logDir := step.Subject
		if step.Action != dumpLogs || logDir == "" {
			logDir = c.logDir(c.Dump, step.Cluster)
		}
		scripts = commander.Commands(ref, want, logDir)
	}
	switch step.Action {
	case checkBucket:
		d.Does = "look for credentials for the bucket"
	case build:
		d.Does, d.Commands = "build Kubernetes in its checkout", []string{shellescape.QuoteCommand(c.Release.Build.Command())}
	case stage:
		d.Does = "copy the build to " + c.Release.Stage.To.String()
	case extract:
		d.Does = "use Kubernetes " + c.Release.Extract.String()
		if c.Release.Load != nil {
			d.Does = "use the version and the kubeconfig saved in " + c.Release.Load.String()
		}
		if c.Tree.Dir != "" {
			d.Does += "; unless it is a tree already, unpack it into " + c.Tree.Dir
		}
		if c.Tree.Skew != nil {
			d.Does += ", and " + c.Tree.Skew.String() + " into " + c.Tree.SkewDir
		}
		if names := binariesOf(deployer.New(m.SilentHost()), ref); c.Up && len(names) > 0 {
			d.Does += ": " + strings.Join(names, ", ")
		}
	case enterTree:
		d.Does = "work in " + c.Tree.Dir + ", and record its version"
	case checkTimeout:
		d.Does = "fail if the run was out of time"
	case selectSpecs:
		d.Does = "list the selected specs, and stop if there are none"
	case prepare:
		d.Does = "take the name, lease a project if one is needed, and check that Up can work"
		d.add(scripts.Prepare)
	case removePrevious:
		d.Does = "remove an earlier cluster of this name"
		d.add(scripts.Down)
	case up:
		d.Does = fmt.Sprintf("create a cluster with %s, within %v%s", deployer.Name, c.Budgets.Up, describeOptions(ref.Options))
		d.add(scripts.Up)
	case attach:
		d.Does = "reach the cluster with " + deployer.Name + describeOptions(ref.Options)
	case checkUp:
		d.Does = "check that the API server answers"
	case installAddons:
		d.Does = "install " + c.describeAddons()
	case runSuite:
		d.Does = "run the selected specs on " + strings.Join(c.Clusters.Names, ", ")
		d.Env = testVariables(c.newRef(m, c.Clusters.Names[0], "ID", time.Time{}), c.Dump)
		d.Commands = tester.Describe(c.Suite.Source, c.Suite.Selection, c.Suite.Parallel)
	case runScript:
		*exported = append(*exported, d.script(*step.Script, c.Tree, m.privateEnv(), slices.Concat(testVariables(ref, c.Dump), scripts.TestEnv, *exported))...)
	case listResources:
		d.Does = "list the account's resources"
		d.add(scripts.ListResources)
	case diffResources:
		d.Does = "fail if the run added resources that remain"
	case dumpLogs:
		d.Does = fmt.Sprintf("collect logs, within %v", c.Budgets.Dump)
		d.add(scripts.Logs)
	case down:
		d.Does = fmt.Sprintf("remove the cluster, within %v", c.Budgets.Down)
		d.add(scripts.Down)
	case save:
		d.Does = "copy the kubeconfig and the version to " + c.Release.Save.String()
	case publish:
		d.Does = "if nothing failed, write the version to " + c.Release.Publish.String()
	case upload:
		d.Does = "copy the run directory to " + c.Upload.String()
	}
	return d
}

// script describes a script that gets added on top of the user's environment, and returns its exports.
func (d *Description) script(s Script, tree Tree, users, added []string) (exports []string) {
	d.Does = map[Kind]string{
		Test: "run a test command", Check: "run a command", Setup: "run a command that later steps depend on",
		Extra: "run a command that cannot fail the run",
	}[s.Kind]
	if s.IfPresent {
		d.Does += ", if the tree has it"
	}
	command := s.command(tree, slices.Concat(users, added))
	env := command.Env
	command.Env = s.command(tree, added).Env
	d.add([]proc.Command{command})
	for _, variable := range s.Exports {
		value := os.Expand(variable.Value, deployers.Host{Env: slices.Concat(env, exports)}.Getenv)
		if words := fill(variable.Command, slices.Concat(env, exports)); len(words) > 0 {
			d.add([]proc.Command{{Path: words[0], Args: words[1:]}})
			value = "<looked up>"
		}
		exports = append(exports, variable.Name+"="+value)
	}
	return exports
}

func (d *Description) add(commands []proc.Command) {
	for _, command := range commands {
		line := shellescape.QuoteCommand(append([]string{command.Path}, command.Args...))
		if command.Dir != "" {
			line = "cd " + shellescape.Quote(command.Dir) + " && " + line
		}
		d.Commands = append(d.Commands, line)
		for _, entry := range command.Env {
			name, _, _ := strings.Cut(entry, "=")
			d.Env = append(slices.DeleteFunc(d.Env, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") }), entry)
		}
	}
}

func describeOptions(options deployers.Options) string {
	var settings []string
	for key, value := range options {
		settings = append(settings, key+"="+value)
	}
	if len(settings) == 0 {
		return ""
	}
	slices.Sort(settings)
	return " (" + strings.Join(settings, ", ") + ")"
}

func (c Config) describeAddons() string {
	if c.Clusters.AutoAddons {
		return "the add-ons that the selected specs need"
	}
	var names []string
	for _, addon := range c.Clusters.Addons {
		names = append(names, addon.Name)
	}
	return strings.Join(names, ", ")
}
