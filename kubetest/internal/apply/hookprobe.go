package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The webhooks of a probe. Each is called only for an object whose label names it.
const (
	inForce   = "in-force"  // its Service does not exist, so it fails as soon as the API server knows the probe
	reachable = "reachable" // the real Service and CA, but a path of ours
	served    = "served"    // the real path
)

// probeHook has the API server itself call the webhook, which tests the route, the port and the
// certificate as no call from here could. It does so for a dry run of a Lease that only our
// own webhook configuration selects, so the webhook's real rules play no part.
func (r *rollout) probeHook(ctx context.Context, it *item, h hook) *problem {
	probe := probePrefix + digest([]string{it.key(), h.ClientConfig.String(), r.nonce})[:12]
	if answered, exists := it.hookProbes[probe]; answered {
		return nil
	} else if !exists {
		it.hookProbes[probe] = false
		if err := r.createProbe(ctx, probe, h); apierrors.IsForbidden(err) {
			r.Log.Warn(fmt.Sprintf("cannot check that %s answers: %v", it, err))
			it.hookProbes[probe] = true
			return nil
		} else if err != nil && !apierrors.IsAlreadyExists(err) {
			delete(it.hookProbes, probe)
			return r.refusal(ctx, err)
		}
	}
	// call returns what went wrong in calling one of the probe's webhooks, apart from any other error.
	call := func(which string) (failure string, err error) {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: probe, Labels: map[string]string{probe: which}}}
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		_, err = r.server.CoordinationV1().Leases(h.service().Namespace).Create(ctx, lease, dryRun)
		if err == nil {
			return "", nil
		}
		if _, failure, ours := strings.Cut(err.Error(), fmt.Sprintf("failed calling webhook %q: ", probeHookName(which))); ours {
			return strings.TrimPrefix(failure, "failed to call webhook: "), nil
		}
		if code := new(apierrors.StatusError); errors.As(err, &code) && code.Status().Code < http.StatusInternalServerError {
			return "", errDenied
		}
		return "", err
	}
	if failure, err := call(inForce); err == nil && failure == "" {
		return &problem{text: "the API server has not taken it up yet"}
	}
	failure, err := call(reachable)
	switch {
	case err != nil && !errors.Is(err, errDenied):
		return r.refusal(ctx, err)
	case strings.HasPrefix(failure, `Post "`), strings.HasPrefix(failure, "could not get REST client"):
		return &problem{text: "the API server cannot reach it: " + strings.ReplaceAll(failure, "/"+probe, ""), kind: suspect}
	}
	if path := h.ClientConfig.Service.Path; h.Name != "" && path != nil {
		if failure, _ := call(served); strings.Contains(failure, "could not find the requested resource") {
			return &problem{text: "its server answers 404 for " + *path, kind: suspect}
		}
	}
	it.hookProbes[probe] = true
	return nil
}

// errDenied is the refusal of a webhook or a policy, which shows that it was asked.
var errDenied = errors.New("denied")

const probePrefix = "kubetest-probe-"

func probeHookName(which string) string { return which + ".probe.kubetest.invalid" }

func probeAddress(name string) address {
	return address{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", "", name}
}

// createProbe records the probe as an object that no step wants, so that any later removal takes what a kill has left.
func (r *rollout) createProbe(ctx context.Context, probe string, h hook) error {
	at := probeAddress(probe)
	if err := r.store.update(func(known *record) { known.Objects[at.key()] = entry{address: at, Stage: extensions} }); err != nil {
		return err
	}
	configuration := probeConfiguration(probe, h.ClientConfig)
	configuration.Annotations = map[string]string{holderPrefix + r.ID: "probe"}
	_, err := r.server.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, configuration, metav1.CreateOptions{})
	return err
}

func probeConfiguration(probe string, target admissionv1.WebhookClientConfig) *admissionv1.ValidatingWebhookConfiguration {
	configuration := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: probe}}
	for _, which := range []string{inForce, reachable, served} {
		client := target.DeepCopy()
		switch which {
		case inForce:
			client.Service.Name = probe
		case reachable:
			// A new path gets a new connection. An earlier one may still lead to where the Service once did.
			client.Service.Path = new("/" + probe)
		}
		configuration.Webhooks = append(configuration.Webhooks, admissionv1.ValidatingWebhook{
			Name: probeHookName(which), ClientConfig: *client,
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{probe: which}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule: admissionv1.Rule{
					APIGroups: []string{"coordination.k8s.io"}, APIVersions: []string{"v1"}, Resources: []string{"leases"},
				},
			}},
			SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(3)),
			AdmissionReviewVersions: []string{"v1", "v1beta1"},
		})
	}
	return configuration
}

func (r *rollout) removeHookProbes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, it := range r.items {
		for probe := range it.hookProbes {
			err := r.server.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, probe, metav1.DeleteOptions{})
			if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				err = r.store.update(func(known *record) { delete(known.Objects, probeAddress(probe).key()) })
			}
			if err != nil {
				r.Log.Warn(fmt.Sprintf("cannot remove %s: %v", probeAddress(probe), err))
			}
		}
	}
}
