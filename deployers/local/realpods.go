package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/internal/localnet"
	"github.com/kubetest/kubetest/deployers/local/controlplane"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/network"
	"github.com/kubetest/kubetest/deployers/local/pods"
	"github.com/kubetest/kubetest/deployers/local/pods/route"
	"github.com/kubetest/kubetest/internal/pull"
)

const kubeProxy = "kube-proxy"

func podsDir(ref deployers.Ref) string { return filepath.Join(daemonOf(ref).Dir(), "pods") }

func hasRealPods(ref deployers.Ref, want deployers.Spec) bool {
	return len(want.Images) > 0 || ref.Options.Bool(optionPull)
}

// checkPods stops a run with real pods where they cannot run. "kubetest doctor" only warns of that.
func checkPods(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	needed, doctor := hasRealPods(ref, want), ref.Name == ""
	if !needed && !doctor {
		return nil
	}
	namespaces, users := pods.Check(ctx, cmp.Or(ref.StateDir, want.CacheDir))
	if namespaces.Failed {
		namespaces.Failed = needed
		return []deployers.Check{namespaces}
	}
	checks := []deployers.Check{namespaces, network.Check()}
	if doctor { // a run says so when a container fails
		checks = append(checks, users)
	}
	return checks
}

func networkPlan(plane controlplane.Config) network.Plan {
	services, advertised := plane.Ranges()
	return network.Plan{Nodes: hollow.NodeRange(), Pods: hollow.PodRange(), Services: services, APIServers: advertised}
}

// addRuntime lets the nodes run real pods, and the API server and other processes reach them.
func (c *cluster) addRuntime(ctx context.Context, self *daemon.Self, s settings) (err error) {
	notices := self.Notices()
	c.notices = notices
	config := pods.Config{
		Dir: podsDir(self.Ref), CoverDir: self.Ref.CoverDir(), Client: c.client, Log: self.Log, Notices: notices, Fail: self.Fail,
		Network: network.Config{
			Plan: networkPlan(s.Plane), Dir: self.Dir(), LogDir: self.LogDir(), Node: s.Nodes.Name(0), Notices: notices,
			Client: c.client, Kubeconfig: c.plane.EarlyKubeconfig(), APIServer: c.plane.Address(),
		},
	}
	if self.Ref.Options.Bool(optionPull) {
		cache := cmp.Or(s.Plane.CacheDir, self.Dir())
		config.Puller = &pull.Puller{CacheDir: cache, Mirror: self.Ref.Options[optionMirror], Log: notices}
	}
	if c.runtime, err = pods.New(config); err != nil {
		return err
	}
	c.runtime.UseProxy(s.Plane.Binaries[kubeProxy])
	c.fleet.UseRuntime(c.runtime)
	c.plane.Route(route.Router{Client: c.client, DialCluster: c.runtime.Dial}.Dial)
	if runtime.GOOS != "linux" {
		return nil
	}
	return localnet.Serve(ctx, self.Ref, c.runtime.DialAsNode)
}

// LoadImages implements deployers.ImageLoader, inside the daemon.
func (c *cluster) LoadImages(ctx context.Context, ref deployers.Ref, images []deployers.Image) error {
	if !c.podsChecked { // the cluster was kept by a run without images
		if check, _ := pods.Check(ctx, ref.StateDir); check.Failed {
			return fmt.Errorf("%s; %s", check.Detail, check.Remedy)
		}
	}
	return errors.Join(c.runtime.Load(ctx, images), c.fleet.Recheck(ctx))
}

// UseKubeProxy implements deployers.KubeProxyUser, inside the daemon.
func (c *cluster) UseKubeProxy(_ context.Context, _ deployers.Ref, path string) error {
	if check := network.Check(); check.Remedy != "" && !c.podsChecked {
		c.notices.Warn(fmt.Sprintf("%s: %s; %s", check.Name, check.Detail, check.Remedy))
	}
	c.runtime.UseProxy(path)
	return nil
}
