package bash

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

func script(ref deployers.Ref, path string, args ...string) proc.Command {
	return proc.Command{Path: path, Args: args, Dir: ref.Options[optionTree], Name: strings.TrimPrefix(path, "./")}
}

func upCommand(ref deployers.Ref) proc.Command {
	command := script(ref, upScript)
	command.Env = []string{"KUBE_ENABLE_NODE_LOGGING=" + ref.Options[optionNodeLogging]}
	return command
}

// downCommands begin with kubemark, whose control plane would outlive the cluster that carries its nodes.
// Its own teardown step runs only once; Down is tried until it works, and also removes a predecessor.
func downCommands(ref deployers.Ref, getenv func(string) string, begun bool) []proc.Command {
	commands := []proc.Command{script(ref, downScript)}
	if begun && ref.Options.Bool(optionKubemark) {
		dir := strings.TrimSuffix(cmp.Or(getenv("KUBEMARK_PATH"), "./test/kubemark"), "/")
		commands = slices.Insert(commands, 0, script(ref, dir+"/stop-kubemark.sh"))
	}
	return commands
}

func logsCommand(ref deployers.Ref, dir string) proc.Command {
	command := script(ref, ref.Options[optionLogScript], dir)
	if bucket := ref.Options[optionLogBucket]; bucket != "" {
		command.Args = append(command.Args, bucket)
	}
	return command
}

// Commands shows in angle brackets what only a real run can know.
func (d deployer) Commands(ref deployers.Ref, want deployers.Spec, logDir string) deployers.Commands {
	if d.leases(ref) {
		ref.Lease = &deployers.Lease{Resource: "<leased>"}
	}
	s := d.newSession(ref, want)
	all := deployers.Commands{Prepare: s.loginCommands(), ListResources: []proc.Command{script(ref, listScript)}}
	if ref.Options[optionImageFamily] != "" {
		all.Prepare = append(all.Prepare, s.imageCommand())
		s.useImage("<newest>")
	}
	if d.mode == bash {
		all.Up, all.Down = []proc.Command{upCommand(ref)}, downCommands(ref, s.getenv, false)
	}
	if ref.Options[optionProxy] != "" {
		all.Up = append(all.Up, s.proxyCommand())
	}
	if d.mode != node {
		all.Logs = []proc.Command{logsCommand(ref, logDir)}
	}
	all.TestEnv = s.Variables
	for _, commands := range [][]proc.Command{all.Up, all.Logs, all.Down, all.ListResources} {
		for i := range commands {
			commands[i].Env = slices.Concat(s.Variables, kube.ClientEnv(ref.Kubeconfig()), commands[i].Env)
		}
	}
	return all
}
