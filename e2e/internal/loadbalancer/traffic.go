package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// silentTries is how many requests in a row must fail before an address counts as dead.
const silentTries = 3

func (a *app) exposeAndServe(ctx context.Context) string {
	ginkgo.GinkgoHelper()
	a.expose(ctx, corev1.ServiceTypeLoadBalancer)
	address, _ := a.awaitAddress(ctx)
	a.awaitServing(ctx, address)
	return address
}

// awaitAddress is the first clock. It returns the balancer's host and port.
func (a *app) awaitAddress(ctx context.Context) (address string, took time.Duration) {
	ginkgo.GinkgoHelper()
	took = a.f.Await(ctx, control.LoadBalancerCreate, "the Service to get a load balancer's address", func(ctx context.Context) error {
		service, err := a.services().Get(ctx, appName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			if host := cmp.Or(ingress.IP, ingress.Hostname); host != "" {
				address = net.JoinHostPort(host, strconv.Itoa(int(service.Spec.Ports[0].Port)))
				return nil
			}
		}
		return errors.New("its status has no ingress")
	})
	return address, took
}

// awaitServing is the second clock. The very first request is on it too: a new
// balancer's name may not resolve for minutes, and any error is worth another try.
func (a *app) awaitServing(ctx context.Context, address string) time.Duration {
	ginkgo.GinkgoHelper()
	return a.f.Await(ctx, control.LoadBalancerLag, "the load balancer at "+address+" to serve", a.serving(address))
}

func (a *app) serving(address string) framework.Check {
	return func(ctx context.Context) error {
		answer, err := request(ctx, address, a.requestTime())
		if err == nil && !slices.Contains(a.pods, answer) {
			return fmt.Errorf("the answer %q, which names none of the pods %v", answer, a.pods)
		}
		return err
	}
}

func (a *app) awaitSilence(ctx context.Context, address string) {
	ginkgo.GinkgoHelper()
	a.f.Await(ctx, control.LoadBalancerLag, "the load balancer at "+address+" to stop serving", a.silent(address))
}

// silent passes when no pod of ours answers. Another's may: clouds reuse addresses.
func (a *app) silent(address string) framework.Check {
	return func(ctx context.Context) error {
		for range silentTries {
			if answer, err := request(ctx, address, a.requestTime()); err == nil && strings.HasPrefix(answer, appName+"-") {
				return fmt.Errorf("pod %s still answers", answer)
			}
			// A request that the end of the wait cut short proves nothing.
			if deadline, bounded := ctx.Deadline(); bounded && !time.Now().Before(deadline) {
				return context.DeadlineExceeded
			}
		}
		return ctx.Err()
	}
}

// requestTime leaves room in the allowance for silentTries to an address that drops packets.
func (a *app) requestTime() time.Duration {
	return min(10*time.Second, a.f.Info.Timeouts[control.LoadBalancerLag]/(2*silentTries))
}

func (a *app) measure(what string, took time.Duration, wait control.Wait) {
	ginkgo.GinkgoHelper()
	framework.Measure(control.Measurement{
		Name: "load balancer/" + what, Value: took.Seconds(), Unit: "s", Limit: a.f.Info.Timeouts[wait].Seconds(),
	})
}

// request resolves the name anew and uses a new connection, with no HTTP proxy
// that could cache either.
func request(ctx context.Context, address string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/", nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(get)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("HTTP %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 256))
	return strings.TrimSpace(string(body)), err
}
