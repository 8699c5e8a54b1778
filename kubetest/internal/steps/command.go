package steps

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
	"github.com/kubetest/kubetest/signals/proc"
)

// Command is a program and its arguments. No shell reads it.
type Command []string

// title is the program's name, and its subcommand if it seems to have one.
func (c Command) title() string {
	if len(c) == 0 {
		return ""
	}
	title := filepath.Base(c[0])
	if len(c) > 1 && c[1] != "" && strings.Trim(c[1], "abcdefghijklmnopqrstuvwxyz") == "" {
		title += " " + c[1]
	}
	return title
}

// check refuses a command that cannot be started, unless the run itself may provide its program.
func (c Command) check(j job.Job, s job.Step) error {
	if len(c) == 0 || c[0] == "" {
		return errors.New("the command is empty; give a program, or a list of it and its arguments")
	}
	if mayBeMade(j, s) && !strings.ContainsAny(c[0], " \t") {
		return nil
	}
	_, err := proc.LookPath(c[0], s.Dir, slices.Concat(j.Env, s.Env))
	switch {
	case err == nil || c[0] == "kubectl" || j.Release.Builds():
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run: chmod +x %s", err, shellescape.Quote(c[0]))
	case strings.ContainsAny(c[0], " \t"):
		return fmt.Errorf("%w; a command is one program and its arguments, each a word of its own: "+
			"after -- on the command line, or as a list in the file", err)
	default:
		return fmt.Errorf("%w; install it, or give its path", err)
	}
}

// mayBeMade reports whether a command runs ahead of the step, and so may make the files that it names.
func mayBeMade(j job.Job, s job.Step) bool {
	for _, list := range [][]job.Step{j.SetUp, j.Steps} {
		for _, other := range list {
			if _, runs := other.Action.(*RunCommand); runs || other.Name == s.Name {
				return other.Name != s.Name && s.Name != ""
			}
		}
	}
	return false
}

// access is what leads one step's commands to a cluster.
type access struct {
	env        []string // the whole environment
	kubeconfig string   // a copy, which the step may edit
	kubectl    string
	// variables are those of env that kubetest and the job give, which $(NAME) stands for.
	variables variables.Set
}

// remove removes the step's files. What it cannot remove goes with the cluster.
func (a access) remove() {
	_ = os.Remove(a.kubeconfig)
	_ = os.RemoveAll(a.homeDir())
}

// command returns the process for a command of the step.
func (a access) command(words Command, dir string) proc.Command {
	return proc.Typed(slices.Concat(words[:1], a.variables.ExpandAll(words[1:])), dir, a.env)
}

// noteMisspelled tells the user of an argument that only a shell would understand.
func noteMisspelled(t runner.Task, words []string) {
	if advice := variables.Misspelled(words); advice != "" {
		t.Noticef("%s: %s", t.Name, advice)
	}
}

// reach returns a step's access to a cluster. own is added to its environment.
func (site *Site) reach(t runner.Task, kubectl string, own []string) (access, error) {
	kubeconfig, err := site.Cluster.CopyKubeconfig()
	if err != nil {
		return access{}, err
	}
	images, err := imageVariables(site)
	given := site.Variables(kubeconfig, own, images...)
	env := cluster.WithKubectl(slices.Concat(t.Env, given), kubectl)
	return access{env: env, kubeconfig: kubeconfig, kubectl: kubectl, variables: given}, err
}

// DryVariables returns, for --dry-run, what a command on the cluster would get beside the user's environment.
func (site *Site) DryVariables(own []string) []string {
	return slices.Concat(site.Variables(site.Cluster.Ref().Kubeconfig(), own), site.Scripts("").TestEnv, site.Cluster.Exported)
}

func (site *Site) describeCommand(does string, command Command, dir string, own []string) runner.Description {
	return runner.Description{Does: does}.With(proc.Command{Path: command[0], Args: command[1:], Dir: dir, Env: site.DryVariables(own)})
}
