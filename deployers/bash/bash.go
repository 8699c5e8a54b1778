// Package bash drives the scripts of a Kubernetes tree, as the old kubetest's bash,
// node and none deployments did.
package bash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	upScript   = "./hack/e2e-internal/e2e-up.sh"
	downScript = "./hack/e2e-internal/e2e-down.sh"
	listScript = "./cluster/gce/list-resources.sh"
)

// mode is the name of a deployment.
type mode string

const (
	bash mode = "bash"
	node mode = "node"
	none mode = "none"
)

// Definition is --deployment=bash.
func Definition() deployers.Definition {
	d := define(bash, "the up and down scripts of a Kubernetes tree", slices.Concat(sharedOptions(), logOptions(), clusterOptions()))
	d.DownTime = 20 * time.Minute
	return d
}

// NodeDefinition is --deployment=node.
func NodeDefinition() deployers.Definition {
	return define(node, "no cluster, but a project for --node-tests", sharedOptions())
}

// NoneDefinition is --deployment=none.
func NoneDefinition() deployers.Definition {
	return define(none, "no cluster; tests get a copy of your kubeconfig", slices.Concat(sharedOptions(), logOptions()))
}

func define(m mode, summary string, options []deployers.Option) deployers.Definition {
	create := func(host deployers.Host) deployers.Deployer {
		return deployer{Leaser: boskos.Leaser{Host: host, DefaultType: "gce-project"}, mode: m}
	}
	return deployers.Definition{Name: string(m), Summary: summary, Options: options, FindsCluster: true, New: create}
}

type deployer struct {
	boskos.Leaser
	mode mode
}

// Preflight also logs in and fixes the scripts' variables, since Down runs before Up does.
func (d deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	checks := d.checkGCP(ref)
	for _, script := range []string{upScript, downScript} {
		if d.mode == bash && !inTree(ref, script) {
			return append(checks, deployers.Check{
				Name: "Kubernetes tree", Failed: true, Detail: "there is no " + filepath.Join(ref.Options[optionTree], script),
				Remedy: "run kubetest in a Kubernetes tree, or add --extract or --build",
			})
		}
	}
	if ref.StateDir != "" {
		if _, err := d.session(ctx, ref, want); err != nil {
			checks = append(checks, deployers.Check{
				Name: "gcloud", Failed: true, Detail: err.Error(),
				Remedy: "check that gcloud is installed, and the --gcp-* and --image-* flags",
			})
		}
	}
	return checks
}

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	s, err := d.session(ctx, ref, want)
	if err == nil {
		err = s.authorizeKey(ctx)
	}
	if err != nil {
		return deployers.Cluster{}, err
	}
	if d.mode != bash {
		return d.Attach(ctx, ref, want)
	}
	s.Begun, s.Removed = true, time.Time{}
	if err := s.save(); err != nil {
		return deployers.Cluster{}, err
	}
	up := upCommand(ref)
	up.Leftovers, up.Owner = proc.KeepOnSuccess, ref.ID
	err = proc.Run(ctx, s.hosted(up))
	if ctx.Err() == nil { // the logs of a failed Up may be behind the proxy too
		err = errors.Join(err, s.findProxy(ctx))
	}
	return s.cluster(), err
}

// Attach copies the user's kubeconfig, if there is one, so that the scripts cannot change it.
func (d deployer) Attach(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	s, err := d.session(ctx, ref, want)
	if err == nil {
		s.Begun = true
		err = errors.Join(context.Cause(ctx), s.save(), s.findProxy(ctx))
	}
	if err != nil || d.mode == node {
		return s.cluster(), err
	}
	rules := clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(ref.Options[optionKubeconfig])}
	config, err := rules.Load() // which makes the paths in it absolute
	if err != nil {
		return s.cluster(), fmt.Errorf("copy the kubeconfig: %w", err)
	}
	return s.cluster(), clientcmd.WriteToFile(*config, ref.Kubeconfig())
}

// cluster has no API for the runner to check: the tree's own status script and kubectl do that.
func (s *session) cluster() deployers.Cluster {
	return deployers.Cluster{NoAPI: true, Env: s.Variables, Features: []control.Feature{{Name: control.Containers}}}
}

// Down runs the script even if Up never did, which is how an earlier cluster of the name is removed.
func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	if d.mode != bash {
		return nil
	}
	s, err := d.session(ctx, ref, deployers.Spec{})
	if err != nil {
		return err
	}
	var errs []error
	for _, command := range downCommands(ref, s.getenv, s.Begun) {
		errs = append(errs, proc.Run(ctx, s.hosted(command)))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	s.Removed = time.Now()
	_ = s.save() // it only makes the leak check more patient
	return proc.Reap(ctx, ref.ID)
}

func (d deployer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	if d.mode == node {
		return nil // the node tests fetch their own
	}
	command := logsCommand(ref, dir)
	if !inTree(ref, command.Path) {
		fmt.Fprintf(d.Host.Output, "there is no %s, so no logs are collected\n", command.Path)
		return nil
	}
	s, err := d.session(ctx, ref, deployers.Spec{})
	if err != nil {
		return err
	}
	return proc.Run(ctx, s.hosted(command))
}

func inTree(ref deployers.Ref, path string) bool {
	if !filepath.IsAbs(path) {
		path = filepath.Join(ref.Options[optionTree], path)
	}
	_, err := os.Stat(path)
	return err == nil
}
