package loadbalancer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// With three pods, chance gives a run of answers from one of them once in 3^(run-1) times.
const (
	affinityPods = 3
	run          = 20
)

// The Service is a ClusterIP one, asked by a pod: some clouds refuse a balancer with affinity.
func affinitySpecs() {
	f := framework.New("affinity")

	framework.It("keeps a client on one pod, and forgets it after the timeout", func(ctx context.Context) {
		f.RequireReal(control.Containers)
		web := startApp(ctx, f, affinityPods)
		service := web.expose(ctx, corev1.ServiceTypeClusterIP)
		client := framework.Pod("client", framework.Agnhost(), "/agnhost", "netexec", fmt.Sprint("--http-port=", podPort))
		client.Spec.Containers[0].ReadinessProbe = listening()
		f.StartPod(ctx, client)
		web.awaitEndpoints(ctx)

		awaitSpread := func(what string, pods int) (answered []string) {
			ginkgo.GinkgoHelper()
			f.Await(ctx, control.Controller, what, func(ctx context.Context) (err error) {
				if answered, err = askFrom(ctx, f, client, service, run); err == nil && len(answered) != pods {
					return fmt.Errorf("%d requests were answered by %v", run, answered)
				}
				return err
			})
			return answered
		}
		// Otherwise a proxy that knew only one pod would pass for one with affinity.
		awaitSpread("requests to reach every pod while there is no affinity", affinityPods)

		timeout := shortestAffinity(ctx, f)
		gomega.Expect(web.change(ctx, func(s *corev1.Service) {
			s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
			s.Spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{
				ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: new(int32(timeout.Seconds()))},
			}
		})).To(gomega.Succeed())
		chosen := awaitSpread("requests to stay with one pod", 1)[0]

		// Any request would renew the affinity, so this cannot poll. After each silence the old pod may be drawn again.
		silence := timeout + max(time.Second, timeout/25)
		for range run {
			ginkgo.By(fmt.Sprint("keeping silent for ", silence))
			select {
			case <-ctx.Done():
				ginkgo.Fail("stopped while waiting for the affinity to expire")
			case <-time.After(silence):
			}
			if framework.Must(askFrom(ctx, f, client, service, 1))[0] != chosen {
				return
			}
		}
		ginkgo.Fail(fmt.Sprintf("the affinity of %v did not expire: pod %s answered after each of %d silences of %v",
			timeout, chosen, run, silence))
	})
}

// shortestAffinity is long under IPVS, which remembers a closed connection for two minutes.
func shortestAffinity(ctx context.Context, f *framework.Framework) time.Duration {
	for _, name := range []string{"kube-proxy", "kube-proxy-config"} {
		config, err := f.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			continue
		}
		for _, text := range config.Data {
			if strings.Contains(strings.ReplaceAll(text, `"`, ""), "mode: ipvs") {
				return 125 * time.Second
			}
		}
	}
	return 3 * time.Second
}

// askFrom has the client pod send requests to the Service, each on a new
// connection, and returns the names of the pods that answered.
func askFrom(ctx context.Context, f *framework.Framework, client *corev1.Pod, service *corev1.Service, requests int) ([]string, error) {
	body, err := f.Client.CoreV1().Pods(f.Namespace).ProxyGet("http", client.Name, strconv.Itoa(podPort), "dial", map[string]string{
		"protocol": "http", "request": "hostname", "tries": strconv.Itoa(requests),
		"host": service.Spec.ClusterIP, "port": strconv.Itoa(int(service.Spec.Ports[0].Port)),
	}).DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask pod %s to send requests: %w", client.Name, err)
	}
	var result struct{ Responses, Errors []string }
	if err := json.Unmarshal(body, &result); err != nil {
		return nil, fmt.Errorf("read the answer of pod %s: %w", client.Name, err)
	}
	if len(result.Responses) != requests {
		firstError := result.Errors[:min(1, len(result.Errors))]
		return nil, fmt.Errorf("%d of %d requests were answered: %v", len(result.Responses), requests, firstError)
	}
	return slices.Compact(slices.Sorted(slices.Values(result.Responses))), nil
}
