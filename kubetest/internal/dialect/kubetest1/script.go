package kubetest1

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/environ"
	"github.com/kubetest/kubetest/internal/retry"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals/proc"
)

// attemptPause separates the Attempts of a script.
const attemptPause = 10 * time.Second

// script is a command that is a step of its own. It gets the environment of a test, with the cluster's own kubeconfig.
type script struct {
	Name string
	Path string
	Args []string
	// LateArgs precede Args. Their ${NAME} is filled in from the script's environment,
	// for what is known only once the cluster is up. One whose variable is empty is left out.
	LateArgs []string
	// Env is added to the environment, with ${NAME} filled in, and Unset is taken from it.
	Env, Unset []string
	// Dir is by default the run's tree, or with Skew its second one.
	Dir  string
	Skew bool
	Kind kind

	// The rest is for scripts that are no test.

	// IfPresent leaves the step out when Path does not exist.
	IfPresent bool
	Attempts  int
	// Stdout names a file of the run directory for the script's output.
	Stdout string
	// Exports are set for all later scripts, in order, once this one has succeeded.
	Exports  []export
	Cleanups []script

	tree *Tree
}

// export is a variable with a Value, or with the output of a Command. Both have ${NAME} filled in.
type export struct {
	Name, Value string
	Command     []string
}

// kind says what a script's failure means.
type kind int

const (
	// test is judged by its exit status and its JUnit files. Later steps still run.
	test kind = iota
	// check fails the run as infrastructure. Later steps still run.
	check
	// setUp is a check that the later tests depend on.
	setUp
	// extra is a cleanup that does not fail the run.
	extra
)

func (s script) Title() string { return s.Name }
func (s script) IsTest() bool  { return s.Kind == test }

func (s script) Runnable(site *steps.Site, tests *steps.Tests) runner.Runnable {
	return runner.Runnable{
		Name: s.Name, Continue: s.Kind != setUp,
		If:       func(runner.Status) bool { return s.wanted() },
		Describe: func() runner.Description { return s.describe(site) },
		Run:      func(ctx context.Context, t runner.Task) error { return s.run(ctx, t, site, tests) },
	}
}

func (s script) wanted() bool {
	path := s.Path
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.command(nil).Dir, path)
	}
	_, err := os.Stat(path)
	return !s.IfPresent || err == nil
}

// command returns the script as it runs in env, which becomes part of the command's own.
func (s script) command(env []string) proc.Command {
	dir := cmp.Or(s.Dir, s.tree.Dir)
	if s.Skew {
		dir = s.tree.SkewDir
	}
	if dir != "" {
		env = slices.Concat(env, []string{"PWD=" + dir})
	}
	env = slices.DeleteFunc(slices.Concat(env, fill(s.Env, env)), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(s.Unset, name)
	})
	return proc.Command{Path: s.Path, Args: slices.Concat(fill(s.LateArgs, env), s.Args), Dir: dir, Env: env}
}

// fill expands the variables in words, and drops the words in which one is empty.
func fill(words, env []string) (filled []string) {
	for _, word := range words {
		complete := true
		word = os.Expand(word, func(name string) string {
			value := environ.Get(env, name)
			complete = complete && value != ""
			return value
		})
		if complete {
			filled = append(filled, word)
		}
	}
	return filled
}

// asCleanup fixes the script, with the variables that it is to see, for any process to run.
func (s script) asCleanup(variables []string) ledger.Cleanup {
	command := s.command(variables)
	cleanup := ledger.Cleanup{Name: s.Name, Command: append([]string{command.Path}, command.Args...), Dir: command.Dir, Env: command.Env}
	if s.Kind != extra {
		cleanup.Failure = events.Infrastructure
	}
	return cleanup
}

// addCleanups records them, unless the cluster is somebody else's and is to stay as the script leaves it.
func (s script) addCleanups(ctx context.Context, site *steps.Site, wanted func(script) bool) error {
	c := site.Cluster
	for _, cleanup := range s.Cleanups {
		if c.Policy.Fate != ledger.Forget && wanted(cleanup) {
			cleanupEnv := slices.Concat([]string{"ARTIFACTS=" + site.Dir}, c.Exported)
			if err := steps.AddCleanup(ctx, c, cleanup.asCleanup(cleanupEnv)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s script) run(ctx context.Context, t runner.Task, site *steps.Site, tests *steps.Tests) error {
	c := site.Cluster
	kubectl := site.FindKubectl(ctx, t, false)
	command := s.command(cluster.WithKubectl(slices.Concat(t.Env, site.Variables(c.Ref().Kubeconfig(), nil)), kubectl))
	if command.Path == "kubectl" {
		command.Path = cmp.Or(kubectl, command.Path)
	}
	if s.Kind == test {
		return tests.RunUnlisted(ctx, t, c, command)
	}

	command.Output, command.Leftovers = t.Output, proc.KillAll
	if site.Cluster.Created() || site.Cluster.Policy.Fate == ledger.Remove { // a Down will end what the script leaves running
		command.Leftovers, command.Owner = proc.KeepOnSuccess, c.Ref().ID
	}
	if s.Stdout != "" {
		file, err := os.Create(filepath.Join(site.Dir, s.Stdout))
		if err != nil {
			return err
		}
		defer file.Close()
		command.Stdout = file
	}
	if err := s.addCleanups(ctx, site, script.wanted); err != nil {
		return err
	}
	err := retry.Policy{Attempts: s.Attempts, Pause: attemptPause}.Do(ctx, func(int) error { return proc.Run(ctx, command) })
	if err != nil {
		return err
	}
	err = s.export(c, command.Env, func(name string, words, env []string) (string, error) {
		value, err := proc.Text(ctx, proc.Command{Path: words[0], Args: words[1:], Dir: command.Dir, Env: env, Output: t.Output})
		if err != nil {
			return "", fmt.Errorf("look up %s: %w", name, err)
		}
		return value, nil
	})
	return cmp.Or(err, s.addCleanups(ctx, site, script.wanted)) // again, with the exports
}

// export sets the script's Exports. lookUp returns the output of the command that a variable comes from.
func (s script) export(c *cluster.Handle, env []string, lookUp func(name string, words, env []string) (string, error)) (err error) {
	for _, variable := range s.Exports {
		value := os.Expand(variable.Value, deployers.Host{Env: env}.Getenv)
		if words := fill(variable.Command, env); len(words) > 0 {
			if value, err = lookUp(variable.Name, words, env); err != nil {
				return err
			}
		}
		entry := variable.Name + "=" + value
		env, c.Exported = slices.Concat(env, []string{entry}), append(c.Exported, entry)
	}
	return nil
}

func (s script) describe(site *steps.Site) runner.Description {
	d := runner.Description{Does: map[kind]string{
		test: "run a test command", check: "run a command", setUp: "run a command that later steps depend on",
	}[s.Kind]}
	if s.IfPresent {
		d.Does += ", if the tree has it"
	}
	added := site.DryVariables(nil)
	command := s.command(slices.Concat(site.Cluster.UserEnv(), added))
	env := command.Env
	command.Env = s.command(added).Env
	d = d.With(command)
	_ = s.export(site.Cluster, env, func(_ string, words, _ []string) (string, error) {
		d = d.With(proc.Command{Path: words[0], Args: words[1:]})
		return "<looked up>", nil
	})
	_ = s.addCleanups(context.Background(), site, func(script) bool { return true }) // to the draft
	return d
}
