package podimage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/kubetest/internal/image"
)

// Use records that the cluster now has these images, and replaces the pods that run another version of one, so that later
// steps meet none. It leaves to a step the pods of what it has applied, and does not wait, since new code may need new manifests.
func (t *Tracker) Use(ctx context.Context, c Cluster, images []Image) error {
	r, err := loadRecord(c.StateDir)
	if err != nil {
		return err
	}
	changed := map[string]bool{}
	for _, given := range images {
		i := indexOf(r.Images, given.Name)
		if i >= 0 && r.Images[i].Digest == given.Digest {
			given.SetUpPods = r.Images[i].SetUpPods
		} else {
			changed[given.Name] = true
		}
		r.Images, t.images, t.earlier[given.Digest] = with(r.Images, given), with(t.images, given), true
	}
	pods, err := t.list(ctx, c)
	if err != nil {
		return err
	}
	t.older = map[types.UID]bool{}
	for _, pod := range pods {
		t.older[pod.UID] = true
	}
	if len(changed) > 0 {
		outdated, err := t.findAmong(ctx, c, pods, func(u use, wanted Image, id string, known bool) bool {
			return changed[wanted.Name] && replaceable(u, wanted) && id != wanted.Digest
		})
		if err != nil {
			return err
		}
		// Of a pod whose ID cannot be known, only now is it certain that it is the older.
		outdated = slices.DeleteFunc(outdated, func(f finding) bool { return f.known && c.Workloads.Holds(f.workload) })
		if err := replace(ctx, c, &r, outdated); err != nil {
			return err
		}
	}
	return r.save(c.StateDir)
}

func with(images []Image, given Image) []Image {
	if i := indexOf(images, given.Name); i >= 0 {
		images[i] = given
		return images
	}
	return append(images, given)
}

// replaceable reports whether a new pod would get another image. A pushed one changes its name instead.
func replaceable(u use, wanted Image) bool {
	return wanted.Pushed == "" && image.Canonical(u.image) == image.Canonical(wanted.reference())
}

// Prove returns when every pod that names one of the images runs exactly that. It replaces those that
// do not, and waits for their workloads. A pod that is wrong all the same is a test failure.
func (t *Tracker) Prove(ctx context.Context, c Cluster, timeout time.Duration) error {
	r, err := loadRecord(c.StateDir)
	if err != nil {
		return err
	}
	wrong, err := t.findWrong(ctx, c)
	if err != nil {
		return err
	}
	if err := replace(ctx, c, &r, slices.DeleteFunc(slices.Clone(wrong), func(f finding) bool { return !f.replaceable })); err != nil {
		return err
	}
	if len(wrong)+len(r.Unready) > 0 {
		if err := errors.Join(r.save(c.StateDir), c.Workloads.Await(ctx, r.Unready, timeout)); err != nil {
			return err
		}
		if wrong, err = t.findWrong(ctx, c); err != nil {
			return err
		}
	}
	var faults []string
	for _, f := range wrong {
		if f.pod.DeletionTimestamp == nil {
			faults = append(faults, fmt.Sprintf("the pod %s/%s %s", f.pod.Namespace, f.pod.Name, f.fault))
		}
	}
	if len(faults) > 0 {
		return events.Classify(events.TestFailure, errors.New(some(faults, "\n")))
	}
	ran, _ := t.judge(ctx, c)
	for i, own := range r.Images {
		r.Images[i].SetUpPods = slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.SetUpPods, ran[own.Name]))))
	}
	t.mu.Lock()
	t.proven = true
	t.mu.Unlock()
	r.Unready = nil
	return r.save(c.StateDir)
}

// finding is a pod, and what is known of the container for which it was chosen.
type finding struct {
	pod                *corev1.Pod
	workload           corev1.ObjectReference
	fault              string
	known, replaceable bool
}

func (t *Tracker) findWrong(ctx context.Context, c Cluster) ([]finding, error) {
	pods, err := t.list(ctx, c)
	if err != nil {
		return nil, err
	}
	return t.findAmong(ctx, c, pods, func(u use, wanted Image, id string, known bool) bool { return fault(u, wanted, id, known) != "" })
}

// findAmong passes over an ended pod only if it is older than the images. A newer one has done its part of the set-up, past mending.
func (t *Tracker) findAmong(
	ctx context.Context, c Cluster, pods []corev1.Pod, choose func(u use, wanted Image, id string, known bool) bool,
) (found []finding, err error) {
	lookUp := t.byName(c)
	for _, pod := range slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return kube.PodEnded(&pod) && t.older[pod.UID] }) {
		for _, u := range usesOf(&pod) {
			wanted, ours := lookUp(u.image)
			if !ours {
				continue
			}
			id, known, err := t.idOf(ctx, c, u, wanted)
			if err != nil {
				return nil, err
			}
			if choose(u, wanted, id, known) {
				mendable := replaceable(u, wanted) && !kube.PodEnded(&pod)
				found = append(found, finding{&pod, c.workloadOf(ctx, &pod), fault(u, wanted, id, known), known, mendable})
				break
			}
		}
	}
	return found, nil
}

// workloadOf returns the pod itself, its controller, or the Deployment above that.
func (c Cluster) workloadOf(ctx context.Context, pod *corev1.Pod) corev1.ObjectReference {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	}
	if owner.Kind == "ReplicaSet" {
		set, err := c.Client.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err == nil && metav1.GetControllerOf(set) != nil && metav1.GetControllerOf(set).Kind == "Deployment" {
			owner = metav1.GetControllerOf(set)
		}
	}
	return corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}

// replace has the pods made again, and notes their workloads in r. A Job is not waited for, since the loss of its pod may fail it.
func replace(ctx context.Context, c Cluster, r *record, outdated []finding) error {
	var group errgroup.Group
	group.SetLimit(64)
	for _, f := range outdated {
		if (f.workload.APIVersion == "apps/v1" || f.workload.APIVersion == "v1") && !slices.Contains(r.Unready, f.workload) {
			r.Unready = append(r.Unready, f.workload)
		}
		c.Log.Info(fmt.Sprintf("replacing the pod %s/%s", f.pod.Namespace, f.pod.Name))
		group.Go(func() error {
			if err := c.replacePod(ctx, *f.pod); err != nil {
				return fmt.Errorf("replace the pod %s/%s: %w", f.pod.Namespace, f.pod.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c Cluster) replacePod(ctx context.Context, pod corev1.Pod) error {
	if err := c.Workloads.DeletePod(ctx, &pod); err != nil || metav1.GetControllerOf(&pod) != nil || pod.DeletionTimestamp != nil {
		return err
	}
	// No controller will make this one again.
	pod.ObjectMeta = metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences,
	}
	pod.Spec.EphemeralContainers, pod.Status = nil, corev1.PodStatus{}
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Create(ctx, &pod, metav1.CreateOptions{})
	return err
}

// some joins the first few items, and counts the rest.
func some(items []string, separator string) string {
	const most = 8
	if len(items) > most {
		items = append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, separator)
}
