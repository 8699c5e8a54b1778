package apply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// hooks is the part of a webhook configuration, or of a CRD, that says where its webhooks are.
type hooks struct {
	Webhooks []hook `json:"webhooks"`
	Spec     struct {
		Conversion struct {
			Webhook hook `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

type hook struct {
	Name         string                           `json:"name"` // empty for a conversion webhook
	ClientConfig admissionv1.WebhookClientConfig  `json:"clientConfig"`
	Rules        []admissionv1.RuleWithOperations `json:"rules"`
}

// hooksOf returns the webhooks that are behind a Service. One at a URL may be started by the tests.
func hooksOf(o *object) []hook {
	all, err := as[hooks](o)
	if err != nil {
		return nil // the API server refuses it
	}
	return slices.DeleteFunc(append(all.Webhooks, all.Spec.Conversion.Webhook), func(h hook) bool { return h.ClientConfig.Service == nil })
}

func intercepts(configuration *object, group string) bool {
	return slices.ContainsFunc(hooksOf(configuration), func(h hook) bool {
		return slices.ContainsFunc(h.Rules, func(rule admissionv1.RuleWithOperations) bool {
			return slices.Contains(rule.APIGroups, group) || slices.Contains(rule.APIGroups, "*")
		})
	})
}

func (r *rollout) hooksAnswer(ctx context.Context, it *item, live *object) *problem {
	for _, h := range hooksOf(live) {
		if p := r.hookAnswers(ctx, it, live, h); p != nil {
			p.text = "webhook " + cmp.Or(h.Name, "for conversion") + ": " + p.text
			return p
		}
	}
	return nil
}

func (r *rollout) hookAnswers(ctx context.Context, it *item, live *object, h hook) *problem {
	at := address{"v1", "Service", "services", h.ClientConfig.Service.Namespace, h.ClientConfig.Service.Name}
	var service corev1.Service
	if err := r.server.get(ctx, at, &service); apierrors.IsNotFound(err) {
		return &problem{text: at.String() + " does not exist", limit: afterOthers(lag)}
	} else if err != nil {
		return refusal(err)
	}
	var server *corev1.Pod
	if len(service.Spec.Selector) > 0 {
		selector := labels.Set(service.Spec.Selector).String()
		pods, err := list[corev1.Pod](ctx, r.server, podAddress(at.Namespace, ""), "labelSelector", selector)
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return isReady(&pod) })
		switch {
		case err != nil:
			return refusal(err)
		case len(pods) == 0:
			return &problem{text: fmt.Sprintf("no pod has the labels %s of %s", selector, at), limit: afterOthers(operatorLag)}
		case i < 0:
			return &problem{text: at.String() + " has no ready pod"}
		case !slices.ContainsFunc(pods[i].Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return !isSimulated(s) }):
			r.Log.Warn(fmt.Sprintf("%s will not answer, since the pods of %s are simulated; give their image with --image", it, at))
			return nil
		}
		server = &pods[i]
		if p := r.routesLag(ctx, at, &service); p != nil {
			return p
		}
	}
	if from := live.GetAnnotations()[certManager+"/inject-ca-from"]; from != "" && len(h.ClientConfig.CABundle) == 0 {
		p := &problem{text: "the CA of the Certificate " + from + " has not been injected"}
		namespace, name, _ := strings.Cut(from, "/")
		if apierrors.IsNotFound(r.server.get(ctx, address{certManager + "/v1", "Certificate", "certificates", namespace, name}, new(struct{}))) {
			p.text, p.limit = "its CA is to come from the Certificate "+from+", which does not exist", afterOthers(lag)
		}
		return p
	}
	p := r.probeHook(ctx, it, h)
	if p != nil {
		p.pod = server
	}
	if p != nil && server != nil && strings.Contains(p.text, "connection refused") {
		p.limit = afterOthers(operatorLag)
	}
	return p
}

// routesLag reports a Service whose endpoints still lead to the ports that it had before it was applied.
func (r *rollout) routesLag(ctx context.Context, at address, service *corev1.Service) *problem {
	where := address{"discovery.k8s.io/v1", "EndpointSlice", "endpointslices", at.Namespace, ""}
	all, _ := list[discoveryv1.EndpointSlice](ctx, r.server, where, "labelSelector", discoveryv1.LabelServiceName+"="+at.Name) // the probe has the last word
	for _, slice := range all {
		for _, route := range slice.Ports {
			stale := func(port corev1.ServicePort) bool {
				return port.Name == ptr.Deref(route.Name, "") && port.TargetPort.IntVal != 0 && port.TargetPort.IntVal != ptr.Deref(route.Port, 0)
			}
			if len(slice.Endpoints) > 0 && slices.ContainsFunc(service.Spec.Ports, stale) {
				return &problem{text: "the endpoints of " + at.String() + " have not followed its ports yet"}
			}
		}
	}
	return nil
}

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
	facts, _ := json.Marshal([]any{it.address, h.ClientConfig, r.nonce})
	probe := address{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", "", fmt.Sprintf("%s%.6x", probePrefix, sha256.Sum256(facts))}
	if answered, exists := it.hookProbes[probe]; answered {
		return nil
	} else if !exists {
		it.hookProbes[probe] = false
		if err := r.server.apply(ctx, probe, probeConfiguration(probe, h.ClientConfig)); apierrors.IsForbidden(err) {
			r.Log.Warn(fmt.Sprintf("cannot check that %s answers: %v", it, err))
			it.hookProbes[probe] = true
			return nil
		} else if err != nil {
			delete(it.hookProbes, probe)
			return refusal(err)
		}
	}
	// call returns what went wrong in calling one of the probe's webhooks, apart from any other error.
	call := func(which string) (failure string, err error) {
		leases := address{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Resource: "leases", Namespace: h.ClientConfig.Service.Namespace}
		lease := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: probe.Name, Labels: map[string]string{probe.Name: which}}}
		if err = r.server.create(ctx, leases, lease, true); err == nil {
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
		return refusal(err)
	case strings.HasPrefix(failure, `Post "`), strings.HasPrefix(failure, "could not get REST client"):
		return &problem{text: "the API server cannot reach it: " + strings.ReplaceAll(failure, "/"+probe.Name, "")}
	}
	if path := h.ClientConfig.Service.Path; h.Name != "" && path != nil {
		if failure, _ := call(served); strings.Contains(failure, "could not find the requested resource") {
			return &problem{text: "its server answers 404 for " + *path, limit: after(notFoundTime)}
		}
	}
	it.hookProbes[probe] = true
	return nil
}

// errDenied is the refusal of a webhook or a policy, which shows that it was asked.
var errDenied = errors.New("denied")

const probePrefix = "kubetest-probe-"

func probeHookName(which string) string { return which + ".probe.kubetest.invalid" }

func probeConfiguration(probe address, target admissionv1.WebhookClientConfig) *admissionv1.ValidatingWebhookConfiguration {
	configuration := &admissionv1.ValidatingWebhookConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: probe.APIVersion, Kind: probe.Kind}, ObjectMeta: metav1.ObjectMeta{Name: probe.Name},
	}
	for _, which := range []string{inForce, reachable, served} {
		client := target.DeepCopy()
		switch which {
		case inForce:
			client.Service.Name = probe.Name
		case reachable:
			// A new path gets a new connection. An earlier one may still lead to where the Service once did.
			client.Service.Path = new("/" + probe.Name)
		}
		configuration.Webhooks = append(configuration.Webhooks, admissionv1.ValidatingWebhook{
			Name: probeHookName(which), ClientConfig: *client,
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{probe.Name: which}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"coordination.k8s.io"}, APIVersions: []string{"v1"}, Resources: []string{"leases"}},
			}},
			SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1", "v1beta1"}, TimeoutSeconds: new(int32(3)),
		})
	}
	return configuration
}

func (r *rollout) removeHookProbes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, it := range r.items {
		for probe := range it.hookProbes {
			if err := r.server.delete(ctx, probe); err != nil && !apierrors.IsForbidden(err) {
				r.Log.Warn(fmt.Sprintf("cannot remove %s: %v", probe, err))
			}
		}
	}
}
