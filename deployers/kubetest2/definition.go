// Package kubetest2 makes a deployer of any kubetest2-NAME program.
//
// Such a program holds state in memory from Up to Down, so it is started once for
// both. Its tester is ours, which reports its environment and waits to be released.
package kubetest2

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/kballard/go-shellquote"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/signals/proc"
)

// Prefix starts the name of each program, which is also that of its deployment.
const Prefix = "kubetest2-"

// Lookup returns the deployer of a name, if that is one of kubetest2's.
func Lookup(name string) (deployers.Definition, bool) {
	return Definition(name), strings.HasPrefix(name, Prefix) && name != Prefix && !strings.Contains(name, "/")
}

// Definition returns the deployer of a name that starts with Prefix. Its program need not be installed yet.
func Definition(name string) deployers.Definition {
	phases := "up,test,down"
	if name == Prefix+"noop" {
		phases = "none"
	}
	return deployers.Definition{
		Name: name, Summary: "the kubetest2 deployer " + name, DownTime: 30 * time.Minute,
		Options: []deployers.Option{
			{Key: "args", Check: checkArgs, Help: "the program's own flags, quoted as for a shell"},
			{Key: "features", Default: control.Containers, Help: "what the cluster has, comma-separated, such as Containers,LoadBalancer"},
			{Key: "kubeconfig-variable", Help: "the program's KUBECONFIG (default: a file of the cluster's own)"},
			{
				Key: "phases", Default: phases, Check: deployers.OneOf("up,test,down", "test,down", "test", "down", "none"),
				Help: "what the program does; without up, it finds a cluster that kubetest did not make",
			},
		},
		New: func(host deployers.Host) deployers.Deployer { return deployer{host} },
	}
}

// Roles are the jobs that these deployers re-execute the binary for.
func Roles() []proc.Role {
	return []proc.Role{{Name: parentRole, Main: runProgram}, {Name: testerRole, Main: holdProgram}}
}

func checkArgs(value string) error {
	words, err := shellquote.Split(value)
	for _, word := range words {
		if flag, _, _ := strings.Cut(word, "="); slices.Contains([]string{"--", "--up", "--down", "--test", "--artifacts"}, flag) {
			return fmt.Errorf("drop %s, since kubetest chooses the program's phases, tester and artifacts", flag)
		}
	}
	return err
}

func has(ref deployers.Ref, phase string) bool {
	return slices.Contains(ref.Options.List("phases"), phase)
}

func (d deployer) Preflight(_ context.Context, ref deployers.Ref, _ deployers.Spec) []deployers.Check {
	if has(ref, "none") {
		return nil
	}
	path, err := proc.LookPath(ref.Deployment, "", d.host.Env)
	if err != nil {
		return []deployers.Check{{
			Name: ref.Deployment, Detail: "it is not on PATH", Failed: true, Misused: true,
			Remedy: "install it; for one of kubetest2's own, run: go install sigs.k8s.io/kubetest2/" + ref.Deployment + "@latest",
		}}
	}
	return []deployers.Check{{Name: ref.Deployment, Detail: path}}
}

func (d deployer) Commands(ref deployers.Ref, _ deployers.Spec, _ string) (commands deployers.Commands) {
	if has(ref, "test") {
		commands.Up = []proc.Command{d.command(ref, ref.Options.List("phases")...)}
	} else if has(ref, "down") {
		commands.Down = []proc.Command{d.command(ref, "down")}
	}
	return commands
}

// command returns the program's call for some phases. Its Env holds only what is added to the user's.
func (d deployer) command(ref deployers.Ref, phases ...string) proc.Command {
	dir := stateOf(ref)
	// Of two values the program takes the later, so the user's arguments beat these.
	args := []string{"--run-id=" + uuid.NewSHA1(uuid.Nil, []byte(ref.ID)).String(), "--rundir=" + dir.path("rundir")}
	if ref.Deployment == Prefix+"kind" {
		// It makes a name up in Up only, so a separate --down would delete the cluster named "kind".
		args = append(args, "--cluster-name=kind-"+ref.ID)
	}
	own, _ := shellquote.Split(ref.Options["args"]) // checkArgs has passed
	if !slices.Contains(phases, "test") {
		own = slices.DeleteFunc(own, func(word string) bool { return word == "--build" || word == "--build=true" })
	}
	args = append(append(args, own...), "--artifacts="+dir.path(artifactsDir))
	for _, phase := range phases {
		args = append(args, "--"+strings.Replace(phase, "test", "test="+testerName, 1))
	}
	kubeconfig := cmp.Or(ref.Options["kubeconfig-variable"], dir.path(kubeconfigFile))
	return proc.Command{Path: ref.Deployment, Name: ref.Deployment, Args: args, Env: []string{"KUBECONFIG=" + kubeconfig}}
}
