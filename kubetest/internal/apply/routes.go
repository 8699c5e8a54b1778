package apply

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubetest/kubetest/internal/kube"
)

const (
	// proxySyncPeriod is how long kube-proxy, by default, may hold a change back after it has written its rules.
	proxySyncPeriod = time.Second
	// askedProxies bounds the work on a large cluster. The nodes of one cluster lag alike.
	askedProxies = 16
)

// routes holds what each kube-proxy has done since the endpoints were first seen to be right.
type routes map[proxier]*proxyProgress

// proxier is the part of one kube-proxy that serves one IP family.
type proxier struct {
	pod    types.UID
	family string
}

// proxyHealth is kube-proxy's /healthz. Its own lastUpdated is always the present, so only a family's says when rules were written.
type proxyHealth struct {
	CurrentTime proxyTime
	Status      map[string]struct{ LastUpdated proxyTime }
}

// caughtUp takes in one look at a proxy. An older one names no family, and counts as one that writes nothing.
func (all routes) caughtUp(pod types.UID, health proxyHealth) bool {
	families := slices.Collect(maps.Keys(health.Status))
	if len(families) == 0 {
		families = []string{""}
	}
	done := true
	for _, family := range families {
		key := proxier{pod, family}
		if all[key] == nil {
			all[key] = &proxyProgress{}
		}
		done = all[key].hasEndpoints(time.Time(health.Status[family].LastUpdated), time.Time(health.CurrentTime)) && done
	}
	return done
}

// proxyProgress goes by the proxy's own clock.
type proxyProgress struct {
	// last is the first look, and then the end of each later writing of its rules.
	last   time.Time
	writes int
}

// hasEndpoints takes in one look. The first writing to end may have begun too early, so it takes a
// second one, or else two periods in which the proxy has found nothing more to write.
func (p *proxyProgress) hasEndpoints(written, now time.Time) bool {
	if p.last.IsZero() {
		p.last = now
	}
	if written.After(p.last) {
		p.last = written
		p.writes++
	}
	return p.writes > 1 || now.Sub(p.last) >= 2*proxySyncPeriod
}

// checkRoutes gives a workload a problem while a Service of its does not lead to its pods yet. What cannot be read holds nothing up.
func (r *rollout) checkRoutes(ctx context.Context) {
	services := map[string][]corev1.Service{}
	var routed *item
	for _, it := range r.filter(func(it *item) bool { return it.changed && it.groupKind() != jobKind }) {
		if _, listed := services[it.Namespace]; !listed {
			if found, err := r.server.CoreV1().Services(it.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
				services[it.Namespace] = found.Items
			}
		}
		for _, service := range services[it.Namespace] {
			selects := func(pod corev1.Pod) bool {
				return labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
			}
			leadsToPods := len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
			if !leadsToPods || !slices.ContainsFunc(it.pods, selects) {
				continue
			}
			routed = it
			if r.endpointsLag(ctx, &service) {
				r.routes = nil
				it.setProblem(&problem{text: "the endpoints of the Service " + service.Name + " have not followed its pods yet"})
				return
			}
		}
	}
	if routed != nil && r.proxiesLag(ctx) {
		routed.setProblem(&problem{text: "kube-proxy has not taken its pods up yet"})
	}
}

// endpointsLag reports whether a Service's endpoints miss a ready pod, lead to one that is gone, or have ports that it no longer has.
func (s *session) endpointsLag(ctx context.Context, service *corev1.Service) bool {
	pods, err := s.backends(ctx, service)
	if err != nil {
		return false
	}
	own := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	all, err := s.server.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, own)
	if err != nil {
		return false
	}
	exists, listed := map[types.UID]bool{}, map[types.UID]bool{}
	for _, pod := range pods {
		exists[pod.UID] = true
	}
	for _, slice := range all.Items {
		if slice.Labels[discoveryv1.LabelManagedBy] != "endpointslice-controller.k8s.io" {
			continue
		}
		stalePorts := slices.ContainsFunc(slice.Ports, func(route discoveryv1.EndpointPort) bool { return isStale(route, service) })
		for _, endpoint := range slice.Endpoints {
			uid := ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).UID
			if !exists[uid] || stalePorts {
				return true
			}
			listed[uid] = listed[uid] || ptr.Deref(endpoint.Conditions.Ready, true)
		}
	}
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return kube.PodReady(&pod) && pod.Status.PodIP != "" && !listed[pod.UID] })
}

func isStale(route discoveryv1.EndpointPort, service *corev1.Service) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Name == ptr.Deref(route.Name, "") && port.TargetPort.IntVal != 0 && port.TargetPort.IntVal != ptr.Deref(route.Port, 0)
	})
}

// proxiesLag asks each kube-proxy when it last wrote its rules.
func (r *rollout) proxiesLag(ctx context.Context) (lag bool) {
	running := metav1.ListOptions{LabelSelector: "k8s-app=kube-proxy", FieldSelector: "status.phase=Running", Limit: askedProxies}
	proxies, err := r.server.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, running)
	if err != nil {
		return false
	}
	if r.routes == nil {
		r.routes = routes{}
	}
	healths := make([]proxyHealth, len(proxies.Items))
	inParallel(len(healths), func(i int) {
		if pod := &proxies.Items[i]; !kube.PodSimulated(pod) {
			body, err := r.askPod(ctx, pod, "http", "10256", "/healthz")
			r.Log.Debug("asked "+pod.Name, "answer", string(body), "error", err)
			_ = json.Unmarshal(body, &healths[i]) // one that does not say is not waited for
		}
	})
	for i, health := range healths {
		if answered := !time.Time(health.CurrentTime).IsZero(); answered && !r.routes.caughtUp(proxies.Items[i].UID, health) {
			lag = true
		}
	}
	return lag
}

// proxyTime is RFC 3339 or, from an older kube-proxy, what time.Time's String gives.
type proxyTime time.Time

func (t *proxyTime) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339Nano, string(text))
	if err != nil {
		wallClock, _, _ := strings.Cut(string(text), " m=")
		parsed, err = time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", wallClock)
	}
	*t = proxyTime(parsed)
	return err
}
