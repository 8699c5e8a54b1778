package cloudtest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

const (
	serviceFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	ingressFinalizer = "networking.gke.io/ingress-finalizer-V2"
)

func (w *world) exposeAll(prefix string) {
	for resource, finalizer := range map[string]string{
		"services": serviceFinalizer, "ingresses": ingressFinalizer, "gateways": "gateway.finalizer.networking.gke.io",
	} {
		w.google.Expose(prefix, fakecloud.Exposed{Resource: resource, Name: "web", Finalizer: finalizer})
	}
}

// downSoon is a Down whose deadline lets a test sit out the wait for a stuck object.
func (w *world) downSoon(t *testing.T, ref deployers.Ref) error {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	return w.deployer().Down(ctx, ref)
}

func TestControllersRemoveTheirBalancersBeforeTheClusterGoes(t *testing.T) {
	inEach(t, []string{"gce", "gke"}, func(t *testing.T, w *world) {
		w.bystander(t)
		w.exposeAll("kt-subject2")
		before := w.fake.Inventory()
		ref := w.up(t, "subject")
		w.exposeAll("kt-subject")
		if w.definition.Name == "gke" { // as in a sweep
			ref.StateDir = t.TempDir()
		}
		check(t, w.deployer().Down(bounded(t), ref))
		equal(t, "after Down", w.fake.Inventory(), before)
	})
}

func TestAHalfMadeBalancerIsKnownByItsServiceEvenInARepeatedDown(t *testing.T) {
	inEach(t, []string{"gce", "gke"}, func(t *testing.T, w *world) {
		w.google.Expose("kt-other", fakecloud.Exposed{Resource: "services", Name: "web", Finalizer: serviceFinalizer})
		before := w.fake.Inventory()
		ref := w.up(t, "subject")
		w.google.Expose("kt-subject", fakecloud.Exposed{Resource: "services", Name: "web", Finalizer: serviceFinalizer, Stuck: true})
		w.fake.Intercept(func(call string) fakecloud.Fault {
			if strings.HasPrefix(call, "DELETE") && strings.Contains(call, "/httpHealthChecks/") {
				return fakecloud.Refuse
			}
			return fakecloud.Serve
		})
		mentions(t, fmt.Sprint(w.downSoon(t, ref)), "injected refusal")
		w.fake.Intercept(nil)
		check(t, w.deployer().Down(bounded(t), ref))
		equal(t, "after Down", w.fake.Inventory(), before)
	})
}

func TestAStuckIngressFailsDownUntilSomebodyHasLooked(t *testing.T) {
	inEach(t, []string{"gce", "gke"}, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		ref := w.up(t, "subject")
		w.google.Expose("kt-subject", fakecloud.Exposed{Resource: "ingresses", Name: "web", Finalizer: ingressFinalizer, Stuck: true})
		notes := filepath.Join(ref.StateDir, "balancers.json")
		for range 2 {
			mentions(t, fmt.Sprint(w.downSoon(t, ref)), "ingresses/default/web", notes)
		}
		equal(t, "all but the Ingress's balancer", slices.DeleteFunc(w.fake.Inventory(), func(at string) bool {
			return strings.HasPrefix(path.Base(at), "k8s2-")
		}), before)
		check(t, os.Remove(notes))
		check(t, w.deployer().Down(bounded(t), ref))
	})
}

func TestDownDoesNotFollowAKubeconfigToAnotherCluster(t *testing.T) {
	inEach(t, []string{"gce", "gke"}, func(t *testing.T, w *world) {
		other, err := os.ReadFile(w.up(t, "subject2").Kubeconfig())
		check(t, err)
		w.exposeAll("kt-subject2")
		before := w.fake.Inventory()
		ref := w.up(t, "subject")
		check(t, os.WriteFile(ref.Kubeconfig(), other, 0o600))
		check(t, w.deployer().Down(bounded(t), ref))
		equal(t, "after Down", w.fake.Inventory(), before)
	})
}

func TestASilentAPIServerDoesNotHoldDownUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gce")
	before := w.fake.Inventory()
	ref := w.up(t, "subject")
	w.guests.Upstream = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	check(t, w.deployer().Down(bounded(t), ref))
	equal(t, "after Down", w.fake.Inventory(), before)
	mentions(t, w.log.String(), "the API server does not answer")
	equal(t, "Down waited for controllers", strings.Contains(w.log.String(), "wait for the controllers"), false)
}
