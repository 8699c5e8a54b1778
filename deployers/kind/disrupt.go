package kind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// A power mark is a file that says what we did to a node last. It holds the process that we started, or noProcess.
const powerMarkPrefix = "stopped-"

func markPower(ref deployers.Ref, node, process string) error {
	return atomicfile.Write(filepath.Join(ref.StateDir, powerMarkPrefix+node), []byte(process), 0o600)
}

// powerMarks returns the marks by node.
func powerMarks(ref deployers.Ref) map[string]string {
	marks := map[string]string{}
	files, _ := os.ReadDir(ref.StateDir) // without marks, nothing is excused
	for _, file := range files {
		if node, ok := strings.CutPrefix(file.Name(), powerMarkPrefix); ok {
			if process, err := os.ReadFile(filepath.Join(ref.StateDir, file.Name())); err == nil {
				marks[node] = string(process)
			}
		}
	}
	return marks
}

func (d deployer) nodes(ctx context.Context, ref deployers.Ref) (kindnode.Engine, []kindnode.Node, error) {
	engine, err := kindnode.Open(ctx, ref, d.host.Env)
	if err != nil {
		return engine, nil, err
	}
	nodes, err := engine.Nodes(ctx, ref)
	return engine, nodes, err
}

// runningNodes is for work that no node may miss.
func (d deployer) runningNodes(ctx context.Context, ref deployers.Ref) (kindnode.Engine, []kindnode.Node, error) {
	engine, nodes, err := d.nodes(ctx, ref)
	if err != nil {
		return engine, nil, err
	}
	if len(nodes) == 0 {
		return engine, nil, fmt.Errorf("the containers of %s were removed", ref.Name)
	}
	for _, node := range nodes {
		if !node.Running {
			return engine, nil, fmt.Errorf("the node %s is not running; start it with: %s start %s", node.Name, engine.Name, node.Name)
		}
	}
	return engine, nodes, nil
}

// node finds one of our nodes, so that a suite can name no other container.
func (d deployer) node(ctx context.Context, ref deployers.Ref, name string) (kindnode.Engine, kindnode.Node, error) {
	engine, nodes, err := d.nodes(ctx, ref)
	if err != nil {
		return engine, kindnode.Node{}, err
	}
	at := slices.Index(names(nodes), name)
	if at < 0 {
		return engine, kindnode.Node{}, fmt.Errorf("%s has no node %q, only %s", ref.Name, name, strings.Join(names(nodes), ", "))
	}
	return engine, nodes[at], nil
}

func (d deployer) StopNode(ctx context.Context, ref deployers.Ref, name string) error {
	engine, _, err := d.node(ctx, ref, name)
	if err != nil {
		return err
	}
	if err := markPower(ref, name, noProcess); err != nil {
		return err
	}
	_, err = engine.Text(ctx, "stop", "-t", "0", name)
	return err
}

// StartNode returns when the node is Ready by the word of its new kubelet.
func (d deployer) StartNode(ctx context.Context, ref deployers.Ref, name string) error {
	engine, node, err := d.node(ctx, ref, name)
	if err != nil {
		return err
	}
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return err
	}
	if !node.Running {
		if _, err := engine.Text(ctx, "start", name); err != nil {
			return err
		}
	}
	started, err := processes(ctx, engine, ref)
	if err != nil {
		return err
	}
	if err := markPower(ref, name, started[name]); err != nil {
		return err
	}
	// After a short stop the Node still says Ready, so wait for a heartbeat too.
	var first *metav1.MicroTime
	return kube.Until(ctx, "the node "+name, func(ctx context.Context) error {
		lease, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if first == nil {
			first = lease.Spec.RenewTime
		}
		if !node.Running && first.Equal(lease.Spec.RenewTime) {
			return errors.New("its kubelet has not reported")
		}
		status, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return kube.NodeReady(status)
	})
}

// healthURLs holds, for each static pod, where it answers on its own node.
func healthURLs() map[string]string {
	return map[string]string{
		"etcd":                    "http://localhost:2381/health",
		"kube-apiserver":          "https://localhost:6443/readyz",
		"kube-controller-manager": "https://localhost:10257/healthz",
		"kube-scheduler":          "https://localhost:10259/healthz",
	}
}

// The kubelet runs what is in its manifests directory. $1 is the component and $2 its health URL.
const (
	stopComponent = `[ ! -e "manifests/$1.yaml" ] || mv "manifests/$1.yaml" "$1.stopped"
while pidof "$1" >/dev/null; do sleep 0.2; done`
	startComponent = `[ ! -e "$1.stopped" ] || mv "$1.stopped" "manifests/$1.yaml"
until curl --fail --silent --insecure --noproxy '*' --max-time 10 "$2" >/dev/null; do sleep 0.5; done`
)

func (d deployer) StopComponent(ctx context.Context, ref deployers.Ref, component string) error {
	return d.onControlPlanes(ctx, ref, component, stopComponent)
}

func (d deployer) StartComponent(ctx context.Context, ref deployers.Ref, component string) error {
	return d.onControlPlanes(ctx, ref, component, startComponent)
}

func (d deployer) onControlPlanes(ctx context.Context, ref deployers.Ref, component, script string) error {
	url, known := healthURLs()[component]
	if !known {
		return fmt.Errorf("no component %q: want one of %s", component, strings.Join(slices.Sorted(maps.Keys(healthURLs())), ", "))
	}
	engine, nodes, err := d.nodes(ctx, ref)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(node kindnode.Node) bool { return !node.ControlPlane() })
	if len(nodes) == 0 {
		return fmt.Errorf("%s has no control-plane node", ref.Name)
	}
	return onEach(ctx, nodes, func(ctx context.Context, node kindnode.Node) error {
		return proc.Run(ctx, engine.Exec(node.Name, "sh", "-ec", "cd /etc/kubernetes\n"+script, "sh", component, url))
	})
}
