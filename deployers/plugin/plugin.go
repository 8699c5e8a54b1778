// Package plugin drives an executable named kubetest-deployer-NAME, one call per verb.
package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// Prefix precedes the deployment's name in a plugin's file name.
const Prefix = "kubetest-deployer-"

// Definition returns the deployer that the executable at path implements.
func Definition(name, path string) deployers.Definition {
	return deployers.Definition{
		Name: name, Summary: "the plugin " + path, OpenOptions: true,
		New: func(host deployers.Host) deployers.Deployer { return deployer{host, path} },
	}
}

type deployer struct {
	host deployers.Host
	path string
}

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	if err := os.MkdirAll(stateDir(ref), 0o700); err != nil {
		return deployers.Cluster{}, err
	}
	described, err := d.describe(ctx, ref)
	if err != nil {
		return deployers.Cluster{}, err
	}
	up := d.up(ref, want)
	up.Leftovers, up.Owner = proc.KeepOnSuccess, ref.ID
	if err := proc.Run(ctx, d.hosted(up)); err != nil {
		return deployers.Cluster{}, err
	}
	if _, err := os.Stat(ref.Kubeconfig()); described.Kubeconfig && err != nil {
		return deployers.Cluster{}, fmt.Errorf(`%s wrote no kubeconfig; `+
			`it must write the file $KUBECONFIG, or describe itself with "kubeconfig": false`, up.Name)
	}
	cluster := deployers.Cluster{NoAPI: !described.Kubeconfig}
	for _, name := range described.Features {
		cluster.Features = append(cluster.Features, control.Feature{Name: name})
	}
	return cluster, nil
}

func (d deployer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	saved, err := readRecord(ref)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !slices.Contains(saved.Verbs, "logs") {
		return err
	}
	return proc.Run(ctx, d.hosted(d.logs(ref, dir)))
}

func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	if _, err := os.Stat(recordFile(ref)); errors.Is(err, fs.ErrNotExist) {
		return nil // "up" was never called, so a cluster of this name is not ours
	}
	if err := proc.Run(ctx, d.hosted(d.command(ref, "down"))); err != nil {
		return err
	}
	return proc.Reap(ctx, ref.ID)
}

func (d deployer) Commands(ref deployers.Ref, want deployers.Spec, logDir string) deployers.Commands {
	return deployers.Commands{
		Up:   []proc.Command{d.up(ref, want)},
		Logs: []proc.Command{d.logs(ref, logDir)},
		Down: []proc.Command{d.command(ref, "down")},
	}
}

func (d deployer) up(ref deployers.Ref, want deployers.Spec) proc.Command {
	command := d.command(ref, "up")
	if want.Nodes > 0 || want.NoNodes {
		command.Env = append(command.Env, "KUBETEST_NODES="+strconv.Itoa(want.Nodes))
	}
	if want.VersionChosen {
		command.Env = append(command.Env, "KUBETEST_KUBERNETES_VERSION="+want.Version)
	}
	return command
}

func (d deployer) logs(ref deployers.Ref, dir string) proc.Command {
	command := d.command(ref, "logs")
	command.Env = append(command.Env, "KUBETEST_LOG_DIR="+dir)
	return command
}

// command returns a call whose Env holds the protocol's variables only.
func (d deployer) command(ref deployers.Ref, verb string) proc.Command {
	if saved, _ := readRecord(ref); saved.Resolved != nil {
		ref.Options = saved.Resolved
	}
	options, _ := json.Marshal(ref.Options.WithDefaults(nil)) // never nil, and strings always marshal
	return proc.Command{
		Path: d.path, Args: []string{verb}, Name: filepath.Base(d.path) + " " + verb,
		Env: append(kube.ClientEnv(ref.Kubeconfig()),
			"KUBETEST_CLUSTER="+ref.Name,
			"KUBETEST_STATE_DIR="+stateDir(ref),
			"KUBETEST_OPTIONS="+string(options),
		),
	}
}

func (d deployer) hosted(command proc.Command) proc.Command {
	command.Env, command.Output = slices.Concat(d.host.Env, command.Env), d.host.Output
	return command
}

// stateDir is the plugin's alone, so that nothing it does there can lose our files.
func stateDir(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "plugin") }
