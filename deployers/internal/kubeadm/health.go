package kubeadm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const (
	// pullPatience is how many poll intervals a container may be unable to start. By default, the kubelet has tried four times by then.
	pullPatience = 120
	// mostCrashes take over two minutes, in which whatever the container was waiting for has come.
	mostCrashes = 5
)

// whileBooting runs wait, and cuts it short when a machine's startup script gives
// up, or when a component on one of the machines cannot run.
func (c *cluster) whileBooting(ctx context.Context, machines []Machine, wait func(context.Context) error) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	backoff := cloud.BackoffOf(c.ref.Options)
	watch := func(look func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			for backoff.Pause(ctx, 5) == nil {
				if err := look(ctx); err != nil {
					return err
				}
			}
			return nil
		}
	}
	turn := 0
	pods := podWatch{client: c.client, machines: machines, patience: backoff.Intervals(pullPatience), since: map[string]time.Time{}}
	return cloud.Together(watching, watch(pods.look),
		watch(func(ctx context.Context) error {
			turn++ // one console at a time, so that a large cluster does not use up the API's quota
			return c.checkConsole(ctx, machines[(turn-1)%len(machines)])
		}),
		func(ctx context.Context) error {
			err := wait(ctx)
			if err == nil {
				stop()
			}
			return err
		})
}

func (c *cluster) checkConsole(ctx context.Context, m Machine) error {
	console, _ := c.cloud.Console(ctx, m) // it can be minutes before there is one
	before, after, failed := strings.Cut(console, FailureMarker)
	if !failed {
		return nil
	}
	command, _, _ := strings.Cut(after, "\n")
	return fmt.Errorf("the startup script of %s failed at `%s`; its console is among the cluster's logs, and ends:\n%s",
		m.Name, strings.TrimSpace(command), lastLines(before, 12))
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// podWatch finds the containers of kube-system that will not run without help.
type podWatch struct {
	client   kubernetes.Interface
	machines []Machine
	patience time.Duration
	since    map[string]time.Time // when a container was first seen unable to start
}

func (w podWatch) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, klog.Logger{}), apiProbeTime) // client-go would print that it was cut short
	defer cancel()
	pods, err := w.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil // the waits report an API server that never answers
	}
	for _, pod := range pods.Items {
		if !slices.ContainsFunc(w.machines, func(m Machine) bool { return m.Name == pod.Spec.NodeName }) {
			continue
		}
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if err := w.judge(ctx, pod.Name, status); err != nil {
				return fmt.Errorf("the container %s of the pod %s on %s %w", status.Name, pod.Name, pod.Spec.NodeName, err)
			}
		}
	}
	return nil
}

func (w podWatch) judge(ctx context.Context, pod string, status corev1.ContainerStatus) error {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	switch key := pod + "/" + status.Name; waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError":
		if w.since[key] = cmp.Or(w.since[key], time.Now()); time.Since(w.since[key]) > w.patience {
			return fmt.Errorf("cannot start from %s: %s: %s", status.Image, waiting.Reason, waiting.Message)
		}
	case "CrashLoopBackOff":
		if status.RestartCount < mostCrashes {
			return nil
		}
		log, err := w.client.CoreV1().Pods(metav1.NamespaceSystem).
			GetLogs(pod, &corev1.PodLogOptions{Container: status.Name, Previous: true, TailLines: new(int64(15))}).DoRaw(ctx)
		if err != nil {
			log = []byte("(not available: " + err.Error() + ")")
		}
		exit := cmp.Or(status.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
		return fmt.Errorf("is in CrashLoopBackOff after %d restarts, with exit status %d; its log ends:\n%s",
			status.RestartCount, exit.ExitCode, strings.TrimSpace(string(log)+"\n"+exit.Message))
	}
	return nil
}
