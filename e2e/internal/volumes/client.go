package volumes

import (
	"context"
	"fmt"
	"strings"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// client is a pod that checks the server's known file, and then runs a script in the volume.
type client struct {
	name   string
	node   string // empty leaves the choice to the scheduler
	volume corev1.VolumeSource
	script string
}

func (s *server) start(ctx context.Context, c client) {
	ginkgo.GinkgoHelper()
	const check = `cd /mnt
[ "$(cat %[1]s)" = %[2]s ] || { echo "the volume lacks the server's file %[1]s; it holds:" $(ls); exit 1; }
`
	pod := framework.Pod(c.name, framework.Busybox(), "sh", "-ec", fmt.Sprintf(check, knownFile, s.known)+c.script)
	pod.Spec.NodeName, pod.Spec.RestartPolicy = c.node, corev1.RestartPolicyNever
	pod.Spec.Volumes = []corev1.Volume{{Name: "shared", VolumeSource: c.volume}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "shared", MountPath: "/mnt"}}
	// Were the server deleted first, along with the namespace, the node could not unmount.
	ginkgo.DeferCleanup(s.f.DeletePod, c.name)
	framework.Must(s.f.Client.CoreV1().Pods(s.f.Namespace).Create(ctx, pod, metav1.CreateOptions{}))
}

// run runs clients side by side, expects them to succeed, deletes them and returns their outputs.
func (s *server) run(ctx context.Context, clients ...client) []string {
	ginkgo.GinkgoHelper()
	for _, c := range clients {
		s.start(ctx, c)
	}
	s.requireNFS(ctx, s.awaitClients(ctx, clients...))
	var outputs []string
	for _, c := range clients {
		outputs = append(outputs, framework.Must(s.output(ctx, c.name)))
		s.f.DeletePod(ctx, c.name)
	}
	return outputs
}

// awaitClients returns when all have succeeded, or with the failure of one whose node lacks NFS.
func (s *server) awaitClients(ctx context.Context, clients ...client) (lack mountFailure) {
	ginkgo.GinkgoHelper()
	s.f.Await(ctx, control.PodStart, "the clients to succeed", func(ctx context.Context) (unfinished error) {
		for _, c := range clients {
			pod, err := s.f.Client.CoreV1().Pods(s.f.Namespace).Get(ctx, c.name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if pod.Status.Phase == corev1.PodSucceeded {
				continue
			}
			if pod.Status.Phase == corev1.PodFailed {
				output, _ := s.output(ctx, c.name)
				return framework.GiveUp(fmt.Errorf("pod %s failed on %s: %s", c.name, pod.Spec.NodeName, strings.TrimSpace(output)))
			}
			failure, err := s.mountFailure(ctx, c.name)
			if err != nil {
				return err
			}
			if lackOfNFS(failure.message) != "" {
				lack = failure
				return nil
			}
			unfinished = fmt.Errorf("pod %s is %s on %q. %s", c.name, pod.Status.Phase, pod.Spec.NodeName, failure.message)
		}
		return unfinished
	})
	return lack
}

func (s *server) output(ctx context.Context, pod string) (string, error) {
	log, err := s.f.Client.CoreV1().Pods(s.f.Namespace).GetLogs(pod, &corev1.PodLogOptions{}).DoRaw(ctx)
	return string(log), err
}
