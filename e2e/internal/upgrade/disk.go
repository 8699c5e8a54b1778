package upgrade

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const claimName = "disk"

// disk is a claim of the default class, which a pod has mounted when the upgrade begins.
type disk struct{ value string }

func mounting(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.Volumes = []corev1.Volume{{Name: claimName, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName},
	}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: claimName, MountPath: "/disk"}}
	return pod
}

func (d *disk) setUp(ctx context.Context, f *framework.Framework) {
	if _, has := f.Info.Feature(control.PodDisks); !has || !f.IsReal(control.Containers) {
		return
	}
	framework.Must(f.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claimName},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			},
		},
	}, metav1.CreateOptions{}))
	patience := f.Info.Timeouts[control.DiskDetach] + f.Info.Timeouts[control.DiskProvision]
	ginkgo.DeferCleanup(removeDisk, f, f.Namespace, patience, ginkgo.NodeTimeout(patience+3*f.Info.Timeouts[control.PodDelete]))
	d.value = rand.Text()
	writer := framework.Pod("writer", framework.Busybox(), "sh", "-c", "echo "+d.value+" >/disk/value && sync /disk/value /disk")
	f.RunPod(ctx, mounting(framework.Simulated(writer)))
	f.DeletePod(ctx, "writer")
	f.StartPod(ctx, mounting(framework.IdlePod("holder")))
}

func (d *disk) check(ctx context.Context, f *framework.Framework) {
	f.RequireReal(control.Containers)
	f.Require(control.PodDisks)
	f.DeletePod(ctx, "holder")
	reader := framework.Pod("reader", framework.Busybox(), "sh", "-c", "cat /disk/value 2>&1 || true")
	read := f.RunPod(ctx, mounting(framework.Simulated(reader)))
	gomega.Expect(read).To(gomega.Equal(d.value+"\n"), "what a pod read from the disk")
}

// removeDisk waits for the disk's deletion: a cloud's disk would outlast a cluster that went down first.
func removeDisk(ctx context.Context, f *framework.Framework, namespace string, patience time.Duration) error {
	f.Namespace = namespace
	for _, pod := range []string{"writer", "holder", "reader"} {
		f.DeletePod(ctx, pod)
	}
	core := f.Client.CoreV1()
	claim, err := core.PersistentVolumeClaims(namespace).Get(ctx, claimName, metav1.GetOptions{})
	if err == nil {
		err = core.PersistentVolumeClaims(namespace).Delete(ctx, claimName, metav1.DeleteOptions{})
	}
	if err != nil || claim.Spec.VolumeName == "" {
		return framework.IgnoreNotFound(err)
	}
	return framework.Poll(ctx, patience, "the disk to be deleted", func(ctx context.Context) error {
		return framework.Gone(core.PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{}))
	})
}
