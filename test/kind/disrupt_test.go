//go:build testbed

package kind_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/kind"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The steps share a cluster, and leave it more broken each time.
func TestBreakingAClusterOfTwoControlPlanes(t *testing.T) {
	ref, _, deployer := deployertest.Up(t, deployertest.Config{
		Definition: kind.Definition(),
		Options:    deployers.Options{"control-planes": "2"},
		Spec:       deployers.Spec{Nodes: 1, Version: clitest.DefaultVersion},
	})
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	worker, planes := ref.Name+"-worker", []string{ref.Name + "-control-plane", ref.Name + "-control-plane2"}
	nodes, components := deployer.(deployers.NodeStopper), deployer.(deployers.ComponentStopper)
	broken := make(chan error, 1)
	go func() { broken <- deployer.(deployers.Watcher).Watch(ctx, ref) }()
	running := func(program string) (count int) {
		for _, node := range append(planes, worker) {
			if succeeds(clitest.Engine(), "exec", node, "pidof", program) {
				count++
			}
		}
		return count
	}

	t.Run("a sweep finds it by its labels", func(t *testing.T) {
		found, err := deployer.(deployers.Finder).Find(ctx, nil)
		if err != nil || len(found) != 1 || found[0].ID != ref.ID || found[0].Name != ref.Name || !found[0].Expires.Equal(ref.Expires) {
			t.Errorf("got %+v, %v; want %+v", found, err, ref)
		}
	})
	loader := deployer.(deployers.ImageLoader)
	t.Run("pods get the image that was loaded last, whatever their pull policy", func(t *testing.T) {
		const private = "registry.invalid:5000/team/app:1"
		must(t, loader.LoadImages(ctx, ref, []deployers.Image{
			buildImage(t, "controller:latest", "first"), buildImage(t, private, "private"),
		}))
		expectContent(t, ref, "controller", "Always", "first", worker, planes[0], planes[1])
		expectContent(t, ref, private, "Always", "private", worker)

		must(t, loader.LoadImages(ctx, ref, []deployers.Image{buildImage(t, "controller:latest", "second")}))
		expectContent(t, ref, "controller:latest", "IfNotPresent", "second", planes[0])
		expectContent(t, ref, "controller:latest", "Always", "second", planes[1])
	})
	t.Run("a node and a component stop and start", func(t *testing.T) {
		must(t, nodes.StopNode(ctx, ref, worker))
		if err := loader.LoadImages(ctx, ref, nil); err == nil || !strings.Contains(err.Error(), worker+" is not running") {
			t.Errorf("loading images past a stopped node: %v", err)
		}
		must(t, components.StopComponent(ctx, ref, "kube-scheduler"))
		if kubelets, schedulers := running("kubelet"), running("kube-scheduler"); kubelets != 2 || schedulers != 0 {
			t.Errorf("%d kubelets and %d schedulers run, want 2 and 0", kubelets, schedulers)
		}
		must(t, components.StartComponent(ctx, ref, "kube-scheduler"))
		must(t, nodes.StartNode(ctx, ref, worker))
		if kubelets, schedulers := running("kubelet"), running("kube-scheduler"); kubelets != 3 || schedulers != 2 {
			t.Errorf("%d kubelets and %d schedulers run, want 3 and 2", kubelets, schedulers)
		}
		expectContent(t, ref, "controller:latest", "Always", "second", worker)
		if nodes.StopNode(ctx, ref, "not-ours") == nil {
			t.Error("a container that is no node of ours can be stopped")
		}
		if len(broken) > 0 {
			t.Errorf("Watch took it for a failure: %v", <-broken)
		}
	})
	t.Run("Watch reports a node that restarts, and one that dies", func(t *testing.T) {
		engine(t, "restart", "-t", "0", worker)
		if err := <-broken; err == nil || !regexp.MustCompile(worker+".*restart").MatchString(err.Error()) {
			t.Errorf("after a restart: got %v", err)
		}
		engine(t, "kill", planes[1])
		if err := deployer.(deployers.Watcher).Watch(ctx, ref); err == nil || !strings.Contains(err.Error(), planes[1]+" has stopped") {
			t.Errorf("after a death: got %v", err)
		}
	})
	t.Run("logs need neither a quorum nor a running node", func(t *testing.T) {
		dir := t.TempDir()
		must(t, deployer.(deployers.LogCollector).CollectLogs(ctx, ref, dir))
		for glob, pattern := range map[string]string{
			planes[0] + "/kernel.log":                    `(?m)^\d{4}-\d\d-\d\dT\d\d:`,
			planes[0] + "/kubelet.log":                   "Started kubelet",
			planes[0] + "/pods/*kube-apiserver*/*/0.log": "Serving securely",
			planes[1] + "/pods/*etcd*/*/0.log":           "raft",
			"gaps.txt":                                   "^" + planes[1] + ": not running.*\n$",
		} {
			var content []byte
			if paths, _ := filepath.Glob(filepath.Join(dir, glob)); len(paths) > 0 {
				content, _ = os.ReadFile(paths[0])
			}
			if !regexp.MustCompile(pattern).Match(content) {
				t.Errorf("%s does not match %q: %.500s", glob, pattern, content)
			}
		}
	})
}
