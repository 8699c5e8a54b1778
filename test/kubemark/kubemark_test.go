//go:build testbed

// Package kubemark_test runs the hollow nodes that need the test bed: those in
// pods, and upstream's, which listen on every interface. Start it with hack/testbed/run.
package kubemark_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/existing"
	"github.com/kubetest/kubetest/deployers/kind"
	"github.com/kubetest/kubetest/deployers/kubemark"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/e2e/framework"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func definition() deployers.Definition {
	return kubemark.Definition(local.Definition(), kind.Definition(), existing.Definition())
}

func TestMain(m *testing.M) {
	os.Exit(deployertest.Main(m, slices.Concat(definition().Roles, local.Definition().Roles, kind.Definition().Roles)...))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, ref deployers.Ref) kubernetes.Interface {
	config, err := framework.LoadConfig(ref.Kubeconfig())
	check(t, err)
	return kubernetes.NewForConfigOrDie(config)
}

func hollowNodes(t *testing.T, client kubernetes.Interface) []corev1.Node {
	nodes, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "kubetest.io/hollow=true"})
	check(t, err)
	return nodes.Items
}

// exercise resizes the cluster to each size, and runs a pod on a hollow node each time.
func exercise(t *testing.T, ref deployers.Ref, deployer deployers.Deployer, sizes ...int) {
	client := connect(t, ref)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	for _, size := range sizes {
		check(t, deployertest.As[deployers.Resizer](t, deployer, ref).Resize(ctx, ref, size))
		if got := len(hollowNodes(t, client)); got != size {
			t.Fatalf("%d hollow nodes, want %d", got, size)
		}
		pod := framework.Pod(fmt.Sprintf("%s-%d", ref.Name, size), "pause")
		pod.Spec.NodeSelector = map[string]string{"kubetest.io/hollow": "true"}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "kubetest.io/hollow", Operator: corev1.TolerationOpExists}}
		_, err := client.CoreV1().Pods("default").Create(ctx, pod, metav1.CreateOptions{})
		check(t, err)
		check(t, framework.Poll(ctx, 5*time.Minute, "a pod on a hollow node", func(ctx context.Context) error {
			pod, err := client.CoreV1().Pods("default").Get(ctx, pod.Name, metav1.GetOptions{})
			if err == nil && !framework.PodReady(pod) {
				return fmt.Errorf("%v", &pod.Status)
			}
			return err
		}))
	}
}

func scratch() []string {
	dirs, _ := filepath.Glob("/tmp/hollow-kubelet.*")
	sockets, _ := filepath.Glob("/tmp/kubelet_remote_*.sock")
	return append(dirs, sockets...)
}

func TestUpstreamRuntime(t *testing.T) {
	before := scratch()
	c := deployertest.Config{
		Definition: definition(),
		Options:    deployers.Options{"hollow-runtime": "upstream", "hollow-nodes": "2", "node-cpu": "7", "node-zones": "east"},
		Spec: deployers.Spec{
			Binaries: clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubemark"),
		},
		Gone: func(t *testing.T, _ deployers.Ref) {
			if after := scratch(); !slices.Equal(after, before) {
				t.Errorf("/tmp held %v, and now holds %v", before, after)
			}
		},
	}
	deployertest.Run(t, c)
	ref, _, deployer := deployertest.Up(t, c)
	node := hollowNodes(t, connect(t, ref))[0]
	if cpu := node.Status.Allocatable.Cpu(); cpu.Value() != 7 || node.Labels[corev1.LabelTopologyZone] != "east" {
		t.Errorf("a node has %v CPUs and the labels %v", cpu, node.Labels)
	}
	exercise(t, ref, deployer, 3, 1)
}

// image makes an image of this test binary, which plays the roles as kubetest does.
func image(t *testing.T) string {
	const name = "localhost/kubetest-hollow:test"
	self, err := os.Executable()
	check(t, err)
	script := `tar -C "$1" -c "$2" | $KIND_EXPERIMENTAL_PROVIDER import --change "ENTRYPOINT [\"/$2\"]" - "$3"`
	if output, err := exec.Command("sh", "-ec", script, "sh", filepath.Dir(self), filepath.Base(self), name).CombinedOutput(); err != nil {
		t.Fatalf("make the image: %v\n%s", err, output)
	}
	return name
}

func TestNodesInPods(t *testing.T) {
	name := image(t)
	spec := deployers.Spec{Nodes: 1, Version: clitest.DefaultVersion}
	host, _, deployer := deployertest.Up(t, deployertest.Config{Definition: definition(), Spec: spec, Options: deployers.Options{
		"base": "kind", "load": name, "hollow-image": name, "hollow-nodes": "25", "hollow-nodes-per-pod": "10",
	}})
	client := connect(t, host)
	t.Run("on the base itself", func(t *testing.T) {
		pods, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: "kubetest.io/slice"})
		if check(t, err); len(pods.Items) != 3 {
			t.Errorf("%d pods carry 25 nodes, want 3", len(pods.Items))
		}
		exercise(t, host, deployer, 28, 4)
	})

	// One cluster plays both parts, each reached by a kubeconfig of its own, as two would be.
	t.Run("on a host named apart from the base", func(t *testing.T) {
		check(t, deployertest.As[deployers.Resizer](t, deployer, host).Resize(t.Context(), host, 0))
		endpoints, err := client.DiscoveryV1().EndpointSlices("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
		check(t, err)
		var guest deployers.Ref
		t.Run("up", func(t *testing.T) {
			var deployer deployers.Deployer
			guest, _, deployer = deployertest.Up(t, deployertest.Config{Definition: definition(), Options: deployers.Options{
				"base": "existing", "kubeconfig": host.Kubeconfig(), "hollow-image": name, "hollow-nodes": "12",
				"host-kubeconfig": host.Kubeconfig(), "hollow-api-server": "https://" + endpoints.Endpoints[0].Addresses[0] + ":6443",
			}})
			exercise(t, guest, deployer, 12)
		})
		namespaces, err := client.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
		check(t, err)
		bindings, err := client.RbacV1().ClusterRoleBindings().List(t.Context(), metav1.ListOptions{})
		check(t, err)
		if nodes := hollowNodes(t, client); len(nodes) > 0 || strings.Contains(namespaces.String()+bindings.String(), guest.ID) {
			t.Errorf("Down left %d nodes, or the pods' namespace, or their role binding", len(nodes))
		}
	})
}
