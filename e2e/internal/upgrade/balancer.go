package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const (
	webName = "web"
	webPort = 8080
)

// balancer is a LoadBalancer Service in front of pods that answer with their names.
type balancer struct {
	address string
	down    downtime
}

func (b *balancer) setUp(ctx context.Context, f *framework.Framework) {
	if _, has := f.Info.Feature(control.LoadBalancer); !has {
		return
	}
	server := framework.Pod(webName, framework.Agnhost(), "/agnhost", "serve-hostname", fmt.Sprint("--port=", webPort))
	pod := framework.Simulated(server, "{forever: true}")
	pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(webPort)}},
		PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 10,
	}
	deploy(ctx, f, pod)

	services, port := f.Client.CoreV1().Services(f.Namespace), 20000+rand.IntN(9000) // some balancers share one address among all Services
	framework.Must(services.Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: webName},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Selector: pod.Labels,
			Ports: []corev1.ServicePort{{Port: int32(port), TargetPort: intstr.FromInt32(webPort)}},
		},
	}, metav1.CreateOptions{}))
	// A cloud's balancer would outlast a cluster that went down first.
	ginkgo.DeferCleanup(func(ctx context.Context) {
		f.Await(ctx, control.LoadBalancerCleanup, "the deleted Service to be released", func(ctx context.Context) error {
			return framework.Gone("", services.Delete(ctx, webName, metav1.DeleteOptions{}))
		})
	}, ginkgo.NodeTimeout(2*f.Info.Timeouts[control.LoadBalancerCleanup]))

	f.Await(ctx, control.LoadBalancerCreate, "the Service to get a load balancer's address", func(ctx context.Context) error {
		service, err := services.Get(ctx, webName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(service.Status.LoadBalancer.Ingress) == 0 {
			return errors.New("its status has no ingress")
		}
		ingress := service.Status.LoadBalancer.Ingress[0]
		b.address = net.JoinHostPort(cmp.Or(ingress.IP, ingress.Hostname), strconv.Itoa(port))
		return nil
	})
	b.awaitServing(ctx, f)
}

func (b *balancer) look(ctx context.Context, _ *framework.Framework) {
	if began := time.Now(); b.address != "" {
		b.down.note(began, b.request(ctx))
	}
}

func (b *balancer) check(ctx context.Context, f *framework.Framework) {
	f.Require(control.LoadBalancer)
	f.AwaitReadyPods(ctx, "app="+webName, replicas)
	b.awaitServing(ctx, f)
	measure("load balancer downtime", b.down.total)
}

func (b *balancer) awaitServing(ctx context.Context, f *framework.Framework) {
	ginkgo.GinkgoHelper()
	f.Await(ctx, control.LoadBalancerLag, "the load balancer at "+b.address+" to serve", b.request)
}

// request uses a new connection, and no HTTP proxy.
func (b *balancer) request(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookTime)
	defer cancel()
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+b.address+"/", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(get)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 256))
	if err == nil && !strings.HasPrefix(string(body), webName+"-") {
		return fmt.Errorf("HTTP %s with %q, which names none of the pods", response.Status, body)
	}
	return err
}
