package loadbalancer

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const (
	appName = "web"
	podPort = 8080
)

// app is a Deployment whose pods answer HTTP with their names, and its Service.
type app struct {
	f    *framework.Framework
	pods []string // those that are Ready
}

func startApp(ctx context.Context, f *framework.Framework, replicas int) *app {
	ginkgo.GinkgoHelper()
	// Not netexec, which has a shell: on a cloud this faces the internet.
	pod := framework.Pod(appName, framework.Agnhost(), "/agnhost", "serve-hostname", fmt.Sprint("--port=", podPort))
	pod.Spec.Containers[0].ReadinessProbe = listening()
	framework.Simulated(pod, "{forever: true}")
	framework.Must(f.Client.AppsV1().Deployments(f.Namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: appName},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: framework.Template(pod),
		},
	}, metav1.CreateOptions{}))
	a := &app{f: f}
	a.awaitPods(ctx, replicas)
	return a
}

func listening() *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(podPort)}},
		PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 10,
	}
}

func (a *app) awaitPods(ctx context.Context, count int) {
	ginkgo.GinkgoHelper()
	a.pods = nil
	for _, pod := range a.f.AwaitReadyPods(ctx, "app="+appName, count) {
		a.pods = append(a.pods, pod.Name)
	}
}

// scale returns once the Service's endpoints have followed, so that the lag that comes next is the balancer's own.
func (a *app) scale(ctx context.Context, replicas int) {
	ginkgo.GinkgoHelper()
	ginkgo.By(fmt.Sprint("scaling to ", replicas))
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	framework.Must(a.f.Client.AppsV1().Deployments(a.f.Namespace).Patch(ctx, appName, types.MergePatchType, patch, metav1.PatchOptions{}))
	a.awaitPods(ctx, replicas)
	a.awaitEndpoints(ctx)
}

func (a *app) awaitEndpoints(ctx context.Context) {
	ginkgo.GinkgoHelper()
	a.f.Await(ctx, control.Controller, fmt.Sprintf("the Service to have %d endpoints", len(a.pods)), func(ctx context.Context) error {
		ofApp := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + appName}
		list, err := a.f.Client.DiscoveryV1().EndpointSlices(a.f.Namespace).List(ctx, ofApp)
		if err != nil {
			return err
		}
		serving := 0
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				// Not Ready: kube-proxy falls back on terminating pods that still serve.
				if endpoint.Conditions.Serving == nil || *endpoint.Conditions.Serving {
					serving++
				}
			}
		}
		if serving != len(a.pods) {
			return fmt.Errorf("%d are serving", serving)
		}
		return nil
	})
}

func (a *app) services() typedcorev1.ServiceInterface {
	return a.f.Client.CoreV1().Services(a.f.Namespace)
}

// expose creates the Service. The spec does not end until it is gone again: a
// cloud's balancer would outlast a cluster that went down first.
func (a *app) expose(ctx context.Context, kind corev1.ServiceType) *corev1.Service {
	ginkgo.GinkgoHelper()
	ginkgo.By(fmt.Sprintf("creating a %s Service", kind))
	ginkgo.DeferCleanup(a.deleteService, ginkgo.NodeTimeout(2*a.f.Info.Timeouts[control.LoadBalancerCleanup]))
	// Some balancers share one address among all Services, and cannot open low ports.
	port := 20000 + rand.Int32N(9000)
	return framework.Must(a.services().Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: appName},
		Spec: corev1.ServiceSpec{
			Type:     kind,
			Selector: map[string]string{"app": appName},
			Ports:    []corev1.ServicePort{{Port: port, TargetPort: intstr.FromInt32(podPort)}},
		},
	}, metav1.CreateOptions{}))
}

func (a *app) deleteService(ctx context.Context) {
	ginkgo.GinkgoHelper()
	gomega.Expect(framework.IgnoreNotFound(a.services().Delete(ctx, appName, metav1.DeleteOptions{}))).To(gomega.Succeed())
	a.f.Await(ctx, control.LoadBalancerCleanup, "the deleted Service to be released", func(ctx context.Context) error {
		service, err := a.services().Get(ctx, appName, metav1.GetOptions{})
		if err == nil {
			return fmt.Errorf("it is held by the finalizers %v", service.Finalizers)
		}
		return framework.IgnoreNotFound(err)
	})
}

func (a *app) change(ctx context.Context, edit func(*corev1.Service)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		service, err := a.services().Get(ctx, appName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(service)
		_, err = a.services().Update(ctx, service, metav1.UpdateOptions{})
		return err
	})
}

func (a *app) changeType(ctx context.Context, kind corev1.ServiceType) {
	ginkgo.GinkgoHelper()
	ginkgo.By(fmt.Sprint("changing the Service's type to ", kind))
	gomega.Expect(a.change(ctx, func(s *corev1.Service) { s.Spec.Type = kind })).To(gomega.Succeed())
}

// changeNodePort tries the neighbours of the present one, since the API tells neither the range nor what is free.
func (a *app) changeNodePort(ctx context.Context) {
	ginkgo.GinkgoHelper()
	ginkgo.By("changing the node port")
	var err error
	for _, step := range []int32{1, -1, 2, -2, 3, -3, 5, -5, 8, -8} {
		if err = a.change(ctx, func(s *corev1.Service) { s.Spec.Ports[0].NodePort += step }); !apierrors.IsInvalid(err) {
			break
		}
	}
	gomega.Expect(err).To(gomega.Succeed(), "change the node port")
}
