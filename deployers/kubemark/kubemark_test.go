package kubemark_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/existing"
	"github.com/kubetest/kubetest/deployers/kubemark"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func definition() deployers.Definition {
	other := local.Definition() // which kubemark takes for any deployer of real clusters
	other.Name = "other"
	return kubemark.Definition(local.Definition(), existing.Definition(), other)
}

func TestMain(m *testing.M) {
	os.Exit(deployertest.Main(m, slices.Concat(definition().Roles, local.Definition().Roles)...))
}

func config(t *testing.T, options deployers.Options) deployertest.Config {
	names := definition().New(deployertest.Host(t)).(deployers.BinaryUser).Binaries(deployers.Ref{Options: options})
	c := deployertest.Config{Definition: definition(), Options: options}
	if len(names) > 0 {
		c.Spec.Binaries = clitest.KubeBinaries(t, names...)
	}
	return c
}

func countNodes(t *testing.T, kubeconfig string) (ready, all int) {
	t.Helper()
	client, err := kube.Client(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	nodes, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, node := range nodes.Items {
		if kube.NodeReady(&node) == nil {
			ready++
		}
	}
	return ready, len(nodes.Items)
}

func expectNodes(t *testing.T, kubeconfig string, want int) {
	t.Helper()
	if ready, all := countNodes(t, kubeconfig); ready != want || all != want {
		t.Errorf("%d of %d nodes are Ready, want %d", ready, all, want)
	}
}

func resize(t *testing.T, deployer deployers.Deployer, ref deployers.Ref, nodes int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	if err := deployertest.As[deployers.Resizer](t, deployer, ref).Resize(ctx, ref, nodes); err != nil {
		t.Fatal(err)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	c := config(t, deployers.Options{"hollow-nodes": "4"})
	c.Use = guestsLeaveABorrowedClusterAsItWas
	deployertest.Run(t, c)
}

func TestAbilitiesAreThoseOfTheBase(t *testing.T) {
	for base, want := range map[string]bool{"local": true, "other": true, "existing": false} {
		deployer, ref := definition().New(deployertest.Host(t)), deployers.Ref{Options: deployers.Options{"base": base}}
		_, replicates := deployers.As[deployers.Replicator](deployer, ref)
		_, upgrades := deployers.As[deployers.Upgrader](deployer, ref)
		_, expires := deployers.As[deployers.Expirer](deployer, ref)
		_, resizes := deployers.As[deployers.Resizer](deployer, ref)
		if replicates != want || upgrades != want || expires != want || !resizes {
			t.Errorf("on %s: replicates %t, upgrades %t, expires %t, resizes %t", base, replicates, upgrades, expires, resizes)
		}
	}
}

func TestAnUpgradeMovesTheBaseAndThenTheHollowNodes(t *testing.T) {
	t.Parallel()
	c := config(t, deployers.Options{"base": "other", "hollow-nodes": "3", "disable-controllers": "all,scheduler", "hollow-taint": "true"})
	to := deployers.Upgrade{Spec: c.Spec}
	c.Spec = deployers.Spec{NoNodes: true, Binaries: clitest.KubeBinariesOf(t, clitest.PreviousVersion, "kube-apiserver")}
	ref, _, deployer := deployertest.Up(t, c)
	if _, err := deployertest.As[deployers.Replicator](t, deployer, ref).AddReplica(t.Context(), ref, ""); err != nil {
		t.Fatal(err)
	}
	config, err := kube.Config(ref.Kubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	config.Dial = new(net.Dialer).DialContext // so that no two clients share a connection
	for _, step := range []struct {
		controlPlaneOnly bool
		nodes            string
	}{{true, clitest.PreviousVersion}, {false, clitest.DefaultVersion}} {
		to.ControlPlaneOnly = step.controlPlaneOnly
		if err := deployertest.As[deployers.Upgrader](t, deployer, ref).Upgrade(t.Context(), ref, to); err != nil {
			t.Fatal(err)
		}
		var client kubernetes.Interface
		for range 4 { // the endpoint deals connections to the replicas in turn
			client = kubernetes.NewForConfigOrDie(config)
			if server, err := client.Discovery().ServerVersion(); err != nil || server.GitVersion != clitest.DefaultVersion {
				t.Errorf("an API server is %v (%v)", server, err)
			}
		}
		nodes, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		if err != nil || len(nodes.Items) != 3 {
			t.Fatalf("the nodes are %v (%v)", nodes, err)
		}
		for _, node := range nodes.Items {
			if has := node.Status.NodeInfo.KubeletVersion; has != step.nodes || node.Spec.Unschedulable {
				t.Errorf("%s has %s, want %s; cordoned: %t", node.Name, has, step.nodes, node.Spec.Unschedulable)
			}
		}
	}
}

func guestsLeaveABorrowedClusterAsItWas(t *testing.T, base deployers.Ref, deployer deployers.Deployer) {
	expectNodes(t, base.Kubeconfig(), 4)
	resize(t, deployer, base, 2)

	guests := config(t, deployers.Options{"base": "existing", "kubeconfig": base.Kubeconfig(), "hollow-nodes": "7"})
	guests.Borrowed = true
	guests.Gone = func(t *testing.T, _ deployers.Ref) { expectNodes(t, base.Kubeconfig(), 2) }
	deployertest.Run(t, guests)

	t.Run("when their pods never start", func(t *testing.T) { abandonPods(t, base.Kubeconfig()) })

	ref, _, deployer := deployertest.Up(t, guests)
	expectNodes(t, base.Kubeconfig(), 2+7)
	resize(t, deployer, ref, 3)
	expectNodes(t, base.Kubeconfig(), 2+3)
}

// abandonPods cancels an Up whose pods cannot run, since the host has no real node.
func abandonPods(t *testing.T, kubeconfig string) {
	client, err := kube.Client(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	deployer := definition().New(deployertest.Host(t))
	ref := deployers.Ref{Name: "abandoned", ID: strings.ToLower(rand.Text()), StateDir: t.TempDir(), Options: deployers.Options{
		"base": "existing", "kubeconfig": kubeconfig, "host-kubeconfig": kubeconfig,
		"hollow-api-server": "https://127.0.0.1:1", "hollow-image": "kubetest", "hollow-nodes": "600",
	}}
	made := func() (objects int) {
		for _, path := range []string{
			"/api/v1/namespaces/hollow-%s", "/apis/apps/v1/namespaces/hollow-%s/deployments/nodes-500",
			"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/hollow-%s",
			"/api/v1/namespaces/kube-system/serviceaccounts/hollow-%s", "/api/v1/namespaces/kube-system/secrets/hollow-%s",
		} {
			if err := client.RESTClient().Get().AbsPath(fmt.Sprintf(path, ref.ID)).Do(t.Context()).Error(); !apierrors.IsNotFound(err) {
				objects++
			}
		}
		return objects
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := deployer.Up(ctx, ref, deployers.Spec{})
		failed <- err
	}()
	clitest.Eventually(t, "the second slice's Deployment", func() bool { return len(failed) > 0 || made() == 5 })
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("Up: %v", err)
	}
	if err := deployer.Down(t.Context(), ref); err != nil || made() > 0 {
		t.Errorf("Down left %d objects: %v", made(), err)
	}
}

func TestOptionsThatDoNotFitAreRefusedBeforeUp(t *testing.T) {
	for want, options := range map[string]deployers.Options{
		`the base local has no option "context"`:        {"context": "x"},
		"the base existing needs the option kubeconfig": {"base": "existing"},
		"loopback only":            {"hollow-image": "kubetest"},
		"needs hollow-image":       {"host-kubeconfig": "/host"},
		"has no pod-start-latency": {"hollow-runtime": "upstream", "pod-start-latency": "1s"},
		"use the builtin runtime":  {"hollow-runtime": "upstream", "hollow-nodes": "5000"},
	} {
		preflighter := definition().New(deployertest.Host(t)).(deployers.Preflighter)
		checks := preflighter.Preflight(t.Context(), deployers.Ref{Options: options.WithDefaults(definition().Options)}, deployers.Spec{})
		if len(checks) != 1 || !checks[0].Failed || !strings.Contains(checks[0].Detail, want) {
			t.Errorf("%v: got %v, want a failure with %q", options, checks, want)
		}
	}
}
