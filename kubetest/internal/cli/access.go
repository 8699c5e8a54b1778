package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals/proc"
)

func (a App) kubeconfigCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "kubeconfig", Short: "Print the path of a cluster's kubeconfig",
		Long: "If there is no such cluster it exits 2, and prints the path of a kubeconfig that leads nowhere:\n" +
			"an empty KUBECONFIG would lead to your own current cluster.",
		Example: `  export KUBECONFIG="$(kubetest kubeconfig)"`,
	}
	cmd.Flags().StringVar(&name, "cluster", "", "the cluster's `name` (default: the project's kept one)")
	refuse := func(err error) error {
		fmt.Fprintln(a.Stdout, a.nowhereKubeconfig())
		return events.Classify(events.Usage, err)
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return refuse(err) })
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		e, err := a.Environment()
		if err = errors.Join(err, noWords(cmd, words)); err != nil {
			return refuse(err)
		}
		record, err := reachable(cmd.Context(), e, name)
		if err != nil {
			return refuse(err)
		}
		_, err = fmt.Fprintln(a.Stdout, record.Ref.Kubeconfig())
		return err
	}
	return cmd
}

// nowhereKubeconfig returns the path of a kubeconfig with which every client fails.
func (a App) nowhereKubeconfig() string {
	e, _ := a.Environment()
	path := filepath.Join(e.Ledger.Home, "no-cluster.kubeconfig")
	if strings.ContainsRune(path, os.PathListSeparator) || os.MkdirAll(e.Ledger.Home, 0o700) != nil ||
		os.WriteFile(path, []byte(cluster.NowhereKubeconfig), 0o600) != nil {
		return "/" // clients cannot read it, and say so
	}
	return path
}

// reachable returns the cluster that is meant, if it has a kubeconfig.
func reachable(ctx context.Context, e cluster.Environment, name string) (ledger.Record, error) {
	record, err := resolve.OneCluster(ctx, e, name)
	if err != nil {
		return record, err
	}
	if info, err := os.Stat(record.Ref.Kubeconfig()); err != nil || info.Size() == 0 {
		return record, fmt.Errorf("cluster %s has no kubeconfig, since it has not come up; remove it with: %s",
			record.Ref.Name, cluster.RemoveCommand(record.Ref.Name))
	}
	return record, nil
}

func (a App) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "exec [FLAGS] -- COMMAND ARG...", Short: "Run a command with the kept cluster's kubeconfig and kubectl", Args: needWords(1),
		Long:    "Exec gives the command your terminal, and ends with its exit status. It exits 2 if there is no cluster.",
		Example: "  kubetest exec -- kubectl get pods -A\n  kubetest exec -- bash", DisableFlagsInUseLine: true,
	}
	typed := newDocument()
	typed.Define(cmd.Flags(), "exec")
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		request := a.request(nil, typed)
		e := request.Environment
		d, faults := request.Document()
		variables := job.Env(d.Env.Value.Strings())
		record, err := reachable(cmd.Context(), e, d.Cluster.Value)
		var p usage.Problems
		p.Add(faults, variables.Check(), err)
		if err := p.Err(); err != nil {
			return err
		}
		var kubectl string
		if err := a.standalone(cmd.Context(), func(ctx context.Context, terminal runner.Terminal) error {
			kubectl, err = lifecycle.Kubectl(ctx, e, record, terminal)
			return err
		}); err != nil {
			return err
		}
		env := slices.Concat(e.PrivateEnv(), variables, cluster.Variables(record.Ref, record.Ref.Kubeconfig()), record.Cluster.Env)
		return a.become(words, cluster.WithKubectl(env, kubectl))
	}
	return cmd
}

// become replaces this process by a command. It returns only if that fails, with the status that a shell gives.
func (a App) become(command, env []string) error {
	path, err := proc.LookPath(command[0], "", env)
	if err == nil {
		seen := map[string]bool{}
		slices.Reverse(env) // of two entries for a name, a program would see the first
		err = syscall.Exec(path, command, slices.DeleteFunc(env, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			defer func() { seen[name] = true }()
			return seen[name]
		}))
	}
	fmt.Fprintln(a.Stderr, "kubetest:", err)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOEXEC) {
		return exitCode(126)
	}
	return exitCode(127)
}
