package kubetest2

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/signals/proc"
)

type deployer struct{ host deployers.Host }

func (d deployer) Up(ctx context.Context, ref deployers.Ref, _ deployers.Spec) (deployers.Cluster, error) {
	if ctx.Err() != nil {
		return deployers.Cluster{}, context.Cause(ctx)
	}
	dir, home := stateOf(ref), filepath.Join(d.host.Getenv("HOME"), ".kube", "config")
	if has(ref, "none") {
		return deployers.Cluster{NoAPI: true}, copyKubeconfigs(cmp.Or(ref.Options["kubeconfig-variable"], home), ref)
	}
	begun, err := d.prepare(ref, home)
	if err != nil || !has(ref, "test") {
		return deployers.Cluster{NoAPI: true}, err
	}

	command := d.command(ref, ref.Options.List("phases")...)
	parent := proc.Self(parentRole, slices.Concat([]string{string(dir), begun.Program}, command.Args)...)
	parent.Owner = owner(ref)
	parent.Env = slices.Concat(d.host.Env, command.Env, []string{"PATH=" + dir.path("bin") + ":" + d.host.Getenv("PATH")})
	daemon, err := proc.StartDaemon(parent, dir.path(logFile))
	if err != nil {
		return deployers.Cluster{}, err
	}
	d.host.Log.Info("running " + ref.Deployment)
	if err := dir.await(ctx, d.host.Output, 0, func() bool { return dir.has(reportFile) || !daemon.Lives() }); err != nil {
		return deployers.Cluster{}, errors.Join(err, os.Remove(dir.path(holdFile)))
	}
	env, err := load[[]string](dir, reportFile)
	if err != nil || !daemon.Lives() {
		return deployers.Cluster{}, endedEarly(ref, "before its cluster was up")
	}
	begun.Home.AfterUp, _ = os.ReadFile(home)
	begun.Home.UpEnded = true
	if err := save(dir, startFile, begun); err != nil {
		return deployers.Cluster{}, err
	}
	return d.cluster(ref, begun.Home, env)
}

// prepare saves all that Down needs, and provides the tester.
func (d deployer) prepare(ref deployers.Ref, home string) (begun start, err error) {
	if begun.Program, err = proc.LookPath(ref.Deployment, "", d.host.Env); err != nil {
		return begun, err
	}
	if begun.Dir, err = os.Getwd(); err != nil {
		return begun, err
	}
	begun.Home.Path = home
	if begun.Home.Before, err = os.ReadFile(home); err != nil && !errors.Is(err, fs.ErrNotExist) {
		begun.Home.Path = "" // what cannot be read cannot be put back
	}
	dir := stateOf(ref)
	self := proc.Self(testerRole, string(dir))
	tester := "#!/bin/sh\nexec " + shellescape.QuoteCommand(append([]string{self.Path}, self.Args...)) + ` "$@"` + "\n"
	err = errors.Join(
		os.MkdirAll(dir.path("bin"), 0o700),
		os.WriteFile(dir.path("bin/kubetest2-tester-"+testerName), []byte(tester), 0o700),
		os.WriteFile(dir.path(holdFile), nil, 0o600))
	if err != nil {
		return begun, err
	}
	return begun, save(dir, startFile, begun)
}

// cluster describes what the program has made, from the environment that it gave to the tester.
func (d deployer) cluster(ref deployers.Ref, home userKubeconfig, env []string) (cluster deployers.Cluster, err error) {
	dir, tester := stateOf(ref), deployers.Host{Env: env}
	for _, name := range ref.Options.List("features") {
		cluster.Features = append(cluster.Features, control.Feature{Name: name})
	}
	cluster.Metadata, _ = load[map[string]string](dir, metadataFile) // as far as it is text
	delete(cluster.Metadata, "kubetest-version")

	runDir := tester.Getenv("KUBETEST2_RUN_DIR")
	programs, _ := os.ReadDir(runDir)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" {
			value = strings.Replace(value, dir.path("bin")+":", "", 1)
			if len(programs) == 0 {
				value = strings.TrimPrefix(value, runDir+":")
			}
		}
		ours := []string{"ARTIFACTS", "KUBECONFIG", "KUBETEST_PROCESS_TAGS", "PWD", "OLDPWD", "SHLVL", "_"}
		if value != d.host.Getenv(name) && !slices.Contains(ours, name) {
			cluster.Env = append(cluster.Env, name+"="+value)
		}
	}

	// The kind deployer names ~/.kube/config even when kind has written the file of KUBECONFIG.
	given := cmp.Or(ref.Options["kubeconfig-variable"], dir.path(kubeconfigFile))
	for _, path := range filepath.SplitList(tester.Getenv("KUBECONFIG") + ":" + given) {
		if path != home.Path && exists(path) {
			return cluster, adopt(path, ref)
		}
	}
	if exists(home.Path) && (!has(ref, "up") || !bytes.Equal(home.Before, home.AfterUp)) {
		return cluster, adopt(home.Path, ref)
	}
	d.host.Log.Warn(ref.Deployment + " wrote no kubeconfig, so tests get an empty one")
	cluster.NoAPI = true
	return cluster, nil
}

// Watch sees the program end, after which its cluster is gone, or its lease is not renewed.
func (d deployer) Watch(ctx context.Context, ref deployers.Ref) error {
	dir := stateOf(ref)
	// A kept cluster may well outlive a program that was lost with a restart of this machine.
	lost := !dir.running()
	ended, err := load[outcome](dir, outcomeFile)
	lost = err != nil || lost && ended.Unfinished
	if dir.await(ctx, nil, 0, func() bool { return !lost && !dir.running() }) != nil {
		return nil
	}
	return endedEarly(ref, "while its cluster was in use")
}

func endedEarly(ref deployers.Ref, when string) error {
	dir := stateOf(ref)
	ended, err := load[outcome](dir, outcomeFile)
	if err != nil {
		ended.Failure = "it was never started; see " + dir.path(logFile)
	}
	if ended.BuildFailed {
		return fmt.Errorf("%w: %s: %s", deployers.ErrBuild, ref.Deployment, ended.Failure)
	}
	if !dir.has(junitFile) { // it says what is wrong with its flags first, and then prints pages of help
		log, _ := os.ReadFile(dir.path(logFile))
		if first, _, helps := strings.Cut(string(log), "\nUsage:"); helps {
			return events.Classify(events.Usage, fmt.Errorf("%s refuses its arguments: %s", ref.Deployment, strings.TrimSpace(first)))
		}
	}
	return fmt.Errorf("%s ended %s: %s", ref.Deployment, when, cmp.Or(ended.Failure, "it exited 0, as it does after a signal"))
}
