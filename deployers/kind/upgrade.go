package kind

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/deployers/internal/upgradefault"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// stagedDir, in the shared directory, holds the new version's files during an upgrade.
const stagedDir = "upgrade"

// Upgrade takes the programs and images out of the new version's node image, and runs kubeadm in the old nodes.
func (d deployer) Upgrade(ctx context.Context, ref deployers.Ref, to deployers.Upgrade) error {
	engine, nodes, err := d.runningNodes(ctx, ref)
	if err != nil {
		return err
	}
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return err
	}
	if err := kube.CheckReady(ctx, client, names(nodes)); err != nil {
		return err
	}
	version := to.Spec.Version
	step := func(ctx context.Context, node kindnode.Node, name string) error {
		command := d.onNode(engine, node.Name, "upgrade.sh", name, path.Join(kindnode.SharedMount, stagedDir), version)
		command.Name = name + " step"
		return proc.Run(ctx, command)
	}

	defer os.RemoveAll(filepath.Join(kindnode.SharedDir(ref), stagedDir))
	if err := d.stage(ctx, engine, ref, to.Spec); err != nil {
		return err
	}
	if err := onEach(ctx, nodes, func(ctx context.Context, node kindnode.Node) error { return step(ctx, node, "files") }); err != nil {
		return fmt.Errorf("copy %s into the nodes: %w", version, err)
	}

	workers := slices.DeleteFunc(slices.Clone(nodes), kindnode.Node.ControlPlane)
	planes := slices.DeleteFunc(nodes, func(node kindnode.Node) bool { return !node.ControlPlane() })
	name := "first-control-plane"
	for _, node := range planes {
		d.host.Log.Info("upgrading the control plane on " + node.Name)
		if err := step(ctx, node, name); err != nil {
			return fmt.Errorf("upgrade the control plane on %s: %w", node.Name, err)
		}
		name = "node"
	}
	if err := upgradefault.Inject(ctx, client, ref.Options); err != nil {
		return err
	}
	if to.ControlPlaneOnly {
		return awaitAddons(ctx, client)
	}

	for _, node := range slices.Concat(planes, workers) {
		d.host.Log.Info("upgrading the node " + node.Name)
		err := kube.UpgradeNode(ctx, client, node.Name, version, func(ctx context.Context) error {
			if !node.ControlPlane() {
				if err := step(ctx, node, "node"); err != nil {
					return err
				}
			}
			return step(ctx, node, "kubelet")
		})
		if err != nil {
			return err
		}
	}
	return awaitAddons(ctx, client)
}

// stage fills stagedDir from a container of the new node image.
func (d deployer) stage(ctx context.Context, engine kindnode.Engine, ref deployers.Ref, want deployers.Spec) error {
	dir := filepath.Join(kindnode.SharedDir(ref), stagedDir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := markBuilder(ref); err != nil {
		return err
	}
	gate := gateOf(ref)
	env, err := gate.open(engine, ref)
	if err != nil {
		return err
	}
	image := upgradeImage(ref, want)
	if image.source == "" {
		err = d.ensureImage(ctx, engine, image.name, optionUpgradeImage)
	} else if check := checkBuilder(engine, image); check.Failed {
		err = fmt.Errorf("%s: set the option %s", check.Detail, optionUpgradeImage)
	} else {
		err = d.build(ctx, ref, env, image)
	}
	if err != nil {
		return err
	}
	d.host.Log.Info("unpacking " + image.name)
	command := engine.Command(slices.Concat([]string{
		"run", "--rm", "--name=" + builderName + "upgrade-" + ref.ID, "--privileged", "--network=none",
		"--volume=" + dir + ":/staged", "--entrypoint=bash", qualified(image.name),
	}, script("stage.sh", "/staged", want.Version))...)
	command = gate.through(command)
	command.Env, command.Output = env, d.host.Output
	if err := proc.Run(ctx, command); err != nil {
		return fmt.Errorf("unpack the node image %s: %w", image.name, err)
	}
	return nil
}

// upgradeImage is chosen as for Up, except that the option "image" names the old version.
func upgradeImage(ref deployers.Ref, want deployers.Spec) nodeImage {
	ref.Options = deployers.Options{optionImage: ref.Options[optionUpgradeImage]}
	image := chooseImage(ref, want)
	if image.name == builtImage(ref) {
		image.name = builtUpgradeImage(ref)
	}
	return image
}

// awaitAddons waits for kube-proxy and CoreDNS, which kubeadm changes and does not wait for.
func awaitAddons(ctx context.Context, client kubernetes.Interface) error {
	apps := client.AppsV1()
	err := kube.Until(ctx, "the new kube-proxy", func(ctx context.Context) error {
		proxy, err := apps.DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
		if err != nil {
			return ignoreNotFound(err)
		}
		s := proxy.Status
		done := min(s.UpdatedNumberScheduled, s.NumberReady)
		if s.ObservedGeneration < proxy.Generation || done < s.DesiredNumberScheduled {
			return fmt.Errorf("it is new and ready on %d of %d nodes", done, s.DesiredNumberScheduled)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return kube.Until(ctx, "the new CoreDNS", func(ctx context.Context) error {
		dns, err := apps.Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
		if err != nil {
			return ignoreNotFound(err)
		}
		if s := dns.Status; s.ObservedGeneration < dns.Generation || s.UpdatedReplicas < s.Replicas || s.ReadyReplicas < s.Replicas {
			return fmt.Errorf("of %d pods, %d are new and %d ready", s.Replicas, s.UpdatedReplicas, s.ReadyReplicas)
		}
		return nil
	})
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
