package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/kube"
)

const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// Up boots one replica and the workers side by side, and installs the components.
func (d Deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	if check := Check(ref, want); check.Failed {
		return deployers.Cluster{}, errors.New(check.Detail + "; " + check.Remedy)
	}
	c, err := d.create(ctx, ref, want)
	if err != nil {
		return deployers.Cluster{}, err
	}
	token := c.newToken()
	machines := append([]Machine{{Name: machineName(ref, replica, 1)}}, c.newWorkers(1, cloud.Workers(want))...)
	d.Host.Log.Info(fmt.Sprintf("starting %d machines", len(machines)))
	err = cloud.Together(ctx,
		func(ctx context.Context) error {
			if err := c.launch(ctx, &machines[0], c.Site.Zones, token, true); err != nil {
				return err
			}
			return c.cloud.Balance(ctx, machines[0], true)
		},
		func(ctx context.Context) error { return c.launchAll(ctx, machines[1:], c.Site.Zones, token) })
	if err == nil {
		err = c.admit(ctx, machines...)
	}
	if err != nil {
		return deployers.Cluster{}, err
	}
	err = c.whileBooting(ctx, machines, func(ctx context.Context) error {
		d.Host.Log.Info("waiting for the API server at " + c.endpoint())
		if err := kube.WaitAPI(ctx, c.client); err != nil {
			return err
		}
		workloads, err := c.install(ctx)
		if err != nil {
			return err
		}
		if err := c.waitJoined(ctx, machines); err != nil {
			return err
		}
		if err := c.revoke(ctx, token); err != nil {
			return err
		}
		if err := c.eraseScript(ctx, machines[0]); err != nil {
			return err
		}
		if err := kube.WaitServiceAccount(ctx, c.client, metav1.NamespaceDefault); err != nil {
			return err
		}
		return c.waitAvailable(ctx, append(workloads, workload{"Deployment", "coredns"}))
	})
	if err != nil {
		return deployers.Cluster{}, err
	}
	return deployers.Cluster{Features: c.features(), Zones: c.Site.Zones}, nil
}

func (c *cluster) features() []control.Feature {
	all := []control.Feature{{Name: control.Containers}, {Name: control.Resize}, {Name: control.HAMaster}, {Name: control.StopNode}}
	needs := [][2]string{{cloudController, control.LoadBalancer}, {diskDriver, control.PodDisks}, {dnsAutoscaler, control.DNSAutoscaler}}
	for _, part := range needs {
		if c.has(part[0]) {
			all = append(all, control.Feature{Name: part[1]})
		}
	}
	return all
}

func (c *cluster) newWorkers(first, count int) []Machine {
	machines := make([]Machine, count)
	for i := range machines {
		machines[i].Name = machineName(c.ref, worker, first+i)
	}
	return machines
}

func (c *cluster) launchAll(ctx context.Context, machines []Machine, zones []string, token joinToken) error {
	tasks := make([]func(context.Context) error, len(machines))
	for i := range machines {
		tasks[i] = func(ctx context.Context) error { return c.launch(ctx, &machines[i], zones, token, false) }
	}
	return cloud.Together(ctx, tasks...)
}

// launch starts m in the first of zones that has room, and fills in where.
func (c *cluster) launch(ctx context.Context, m *Machine, zones []string, token joinToken, first bool) error {
	return cloud.InSomeZone(c.host.Log, m.Name, zones, func(zone string) error {
		wanted := Machine{Name: m.Name, Zone: zone}
		script, err := c.script(wanted, token.String(), first)
		if err != nil {
			return err
		}
		started, err := c.cloud.Launch(ctx, wanted, script)
		if err == nil {
			*m = started
		}
		return err
	})
}

// waitJoined waits until each machine is a Node that takes pods.
func (c *cluster) waitJoined(ctx context.Context, machines []Machine) error {
	c.host.Log.Info("waiting for the nodes")
	return kube.Until(ctx, "the nodes", func(ctx context.Context) error {
		nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, m := range machines {
			at := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == m.Name })
			if at < 0 {
				return fmt.Errorf("%s has not joined", m.Name)
			}
			if err := kube.NodeReady(&nodes.Items[at]); err != nil {
				return err
			}
			for _, taint := range nodes.Items[at].Spec.Taints {
				if taint.Key == uninitializedTaint || taint.Key == corev1.TaintNodeNetworkUnavailable {
					return fmt.Errorf("%s has the taint %s", m.Name, taint.Key)
				}
			}
		}
		return nil
	})
}
