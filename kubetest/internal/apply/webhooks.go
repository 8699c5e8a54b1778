package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubetest/kubetest/internal/kube"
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
	var silent address
	for _, h := range hooksOf(live) {
		p, simulated := r.hookAnswers(ctx, it, live, h)
		if p != nil {
			p.text = "webhook " + cmp.Or(h.Name, "for conversion") + ": " + p.text
			return p
		}
		if simulated {
			silent = h.service()
		}
	}
	if silent.Name != "" && !it.silent {
		it.silent = true
		r.warnSimulated(it, silent)
	}
	return nil
}

func (h hook) service() address {
	return coreAddress("Service", h.ClientConfig.Service.Namespace, h.ClientConfig.Service.Name)
}

// hookConfigurations returns those of the cluster, as items to watch.
func (s *session) hookConfigurations(ctx context.Context) (items []*item, err error) {
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		at := address{APIVersion: "admissionregistration.k8s.io/v1", Kind: kind, Resource: strings.ToLower(kind) + "s"}
		found, err := s.at(at).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, configuration := range found.Items {
			if at.Name = configuration.GetName(); !strings.HasPrefix(at.Name, probePrefix) {
				items = append(items, newItem(at, watched, &configuration))
			}
		}
	}
	return items, nil
}

func (r *rollout) hookAnswers(ctx context.Context, it *item, live *object, h hook) (p *problem, simulated bool) {
	at := h.service()
	service, err := r.server.CoreV1().Services(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &problem{text: at.String() + " does not exist", kind: needsProgram}, false
	}
	var pods []corev1.Pod
	if err == nil {
		pods, err = r.backends(ctx, service)
	}
	ready := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return kube.PodReady(&pod) })
	switch {
	case err != nil:
		return r.refusal(ctx, err), false
	case len(service.Spec.Selector) == 0:
	case len(pods) == 0:
		why := fmt.Sprintf("no pod has the labels %s of %s", labels.Set(service.Spec.Selector), at)
		return &problem{text: why, kind: needsProgram}, false
	case ready < 0:
		return &problem{text: at.String() + " has no ready pod"}, false
	case kube.PodSimulated(&pods[ready]):
		return nil, true
	case r.endpointsLag(ctx, service):
		return &problem{text: "the endpoints of " + at.String() + " have not followed its pods yet"}, false
	}
	if from := live.GetAnnotations()[certManager+"/inject-ca-from"]; from != "" && len(h.ClientConfig.CABundle) == 0 {
		namespace, name, _ := strings.Cut(from, "/")
		if certificate, err := r.get(ctx, certificateAddress(namespace, name)); certificate == nil && err == nil {
			return &problem{text: "its CA is to come from the Certificate " + from + ", which does not exist", kind: needsProgram}, false
		}
		return &problem{text: "the CA of the Certificate " + from + " has not been injected"}, false
	}
	if p = r.probeHook(ctx, it, h); p != nil && ready >= 0 {
		p.pod = &pods[ready]
	}
	return p, false
}
