package cloudtest

import (
	"fmt"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// One real control plane stands behind all three fakes. It judges our manifests
// and join tokens, and asks the Google fake about each access token.
func TestWithARealControlPlane(t *testing.T) {
	t.Parallel()
	engine := newWorld(t, "gke")
	webhook := filepath.Join(t.TempDir(), "webhook")
	check(t, os.WriteFile(webhook, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "%s/tokenreview"}}]}`, engine.google.URL), 0o600))
	planeRef, _, plane := deployertest.Up(t, deployertest.Config{
		Definition: local.Definition(),
		Options: deployers.Options{"apiserver-flags": "--authentication-token-webhook-cache-ttl=0s " +
			"--authentication-token-webhook-config-file=" + webhook},
		Spec: deployers.Spec{
			Nodes: 2, Version: clitest.DefaultVersion,
			Binaries: clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler"),
		},
	})
	admin, err := kube.Config(planeRef.Kubeconfig())
	check(t, err)
	check(t, rest.LoadTLSFiles(admin))
	address, err := url.Parse(admin.Host)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(admin)
	check(t, err)
	engine.google.Plane = &fakecloud.Plane{Endpoint: address.Host, CA: admin.CAData, Resize: func(nodes int) {
		resizer, _ := deployers.As[deployers.Resizer](plane, planeRef)
		if err := resizer.Resize(bounded(t), planeRef, nodes); err != nil {
			t.Error(err)
		}
	}}

	for _, w := range []*world{newWorld(t, "gce"), newWorld(t, "aws"), engine} {
		w.guests.Upstream = proxy
		t.Run(w.definition.Name+" keeps the contract", func(t *testing.T) {
			before := w.fake.Inventory()
			deployertest.Run(t, deployertest.Config{Definition: w.definition, Options: w.options, Spec: w.spec,
				Gone: func(t *testing.T, _ deployers.Ref) {
					equal(t, "after Down", w.fake.Inventory(), before)
				}})
		})
	}

	t.Run("a join token is accepted", func(t *testing.T) {
		w := newWorld(t, "gce")
		w.guests.Upstream = proxy
		check(t, w.deployer().(deployers.Resizer).Resize(bounded(t), w.up(t, "subject"), 3))
	})

	t.Run("a GKE client outlives its token", func(t *testing.T) {
		ref := engine.up(t, "subject")
		client, err := kube.Client(ref.Kubeconfig())
		check(t, err)
		ask := func() error {
			_, err := client.CoreV1().Secrets(metav1.NamespaceSystem).List(bounded(t), metav1.ListOptions{})
			return err
		}
		check(t, ask())
		engine.google.ExpireTokens()
		// The API server remembers a good token for ten seconds.
		clitest.Eventually(t, "the token to be refused", func() bool { return apierrors.IsUnauthorized(ask()) })
		check(t, ask())
		check(t, engine.deployer().(deployers.Resizer).Resize(bounded(t), ref, 3))
		equal(t, "nodes", len(listNodes(t, ref)), 3)
	})
}

func listNodes(t *testing.T, ref deployers.Ref) []corev1.Node {
	t.Helper()
	client, err := kube.Client(ref.Kubeconfig())
	check(t, err)
	nodes, err := client.CoreV1().Nodes().List(bounded(t), metav1.ListOptions{})
	check(t, err)
	return nodes.Items
}
