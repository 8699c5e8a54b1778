package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/kubetest/internal/helm"
)

// ChartTest is a Pod or a Job among the test hooks of a release.
type ChartTest struct {
	Name string
	// Run waits for the test to end, and writes the logs of its containers. Its error is why the test failed.
	Run func(ctx context.Context, log io.Writer) (simulated bool, err error)
}

// TestRelease hands over each test of a release in Helm's order, with the hooks ahead of it in place, and then removes
// them all. It runs the hooks itself: helm test stops at the first failure, and may delete a pod before its log is read.
func (c Cluster) TestRelease(ctx context.Context, step Step, name string, each func(ChartTest)) (err error) {
	ctx = kube.Quiet(ctx)
	s, err := c.connect()
	if err != nil {
		return err
	}
	path, err := helm.Find(c.Env)
	if err != nil {
		return events.Classify(events.Usage, err)
	}
	release := helm.Release{Namespace: cmp.Or(step.Namespace, s.server.Namespace), Name: name}
	hooks, err := s.decodeRendered(s.helmAt(path).Hooks(ctx, release))
	if err != nil {
		return chartFault(ctx, fmt.Errorf("read the tests of the release %s: %w", release, err))
	}
	hooks = slices.DeleteFunc(hooks, func(o *object) bool { return !isTestHook(o) })
	slices.SortStableFunc(hooks, func(a, b *object) int {
		return cmp.Or(cmp.Compare(hookWeight(a), hookWeight(b)), cmp.Compare(stageOf(addressOf(a)), stageOf(addressOf(b))),
			cmp.Compare(a.GetName(), b.GetName()))
	})
	var begun []string
	defer func() {
		undone := c.remove(context.WithoutCancel(ctx), func(step string) bool { return slices.Contains(begun, step) }, false)
		err = errors.Join(err, events.Classify(events.Leaked, undone))
	}()
	for _, hook := range hooks {
		hook.SetNamespace(cmp.Or(hook.GetNamespace(), release.Namespace))
		r := s.newRollout(Step{Name: step.Name + ": " + addressOf(hook).String(), Timeout: step.Timeout})
		testName := cmp.Or(hook.GetName(), hook.GetGenerateName())
		r.items, r.toTheEnd, begun = newItems([]*object{hook}, sent), true, append(begun, r.step.Name)
		if r.items[0].runsOnce() {
			each(ChartTest{testName, r.runTest})
			continue
		}
		r.step.NoWait = true
		if err := r.applyAll(ctx); err != nil {
			return err
		}
	}
	return nil
}

func hookWeight(o *object) int {
	weight, _ := strconv.Atoi(o.GetAnnotations()["helm.sh/hook-weight"]) // Helm too reads any other text as 0
	return weight
}

func (r *rollout) runTest(ctx context.Context, log io.Writer) (simulated bool, err error) {
	test := r.items[0]
	r.locate(ctx, r.items)
	if test.located {
		// What an earlier helm test has left is not ours to delete, and its result is not today's.
		if left, _ := r.get(ctx, test.address); left != nil {
			test.Name = generatedName(test.Name + "-")
			test.manifest.SetName(test.Name)
		}
	}
	err = r.applyAll(ctx)
	for _, pod := range test.pods {
		for _, status := range kube.ContainerStatuses(&pod) {
			if status.ContainerID == "" || kube.ContainerSimulated(status) {
				continue
			}
			if len(test.pods) > 1 || len(kube.ContainerStatuses(&pod)) > 1 {
				_, _ = fmt.Fprintf(log, "--- pod %s, container %s\n", pod.Name, status.Name)
			}
			options := &corev1.PodLogOptions{Container: status.Name}
			stream, failure := r.server.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
			if failure == nil {
				_, failure = io.Copy(log, stream)
				_ = stream.Close()
			}
			if failure != nil {
				_, _ = fmt.Fprintf(log, "cannot read the log: %v\n", failure)
			}
		}
	}
	return slices.ContainsFunc(test.pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, kube.ContainerSimulated)
	}), err
}
