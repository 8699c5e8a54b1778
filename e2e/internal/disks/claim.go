package disks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const fsTypeParameter = "csi.storage.k8s.io/fstype"

// disk is a claim and what stands behind it. If a spec fails before remove, the
// deletion of its namespace releases the disk.
type disk struct {
	f     *framework.Framework
	claim string
	// volume is nil until the claim is bound, which some classes put off until a pod needs it.
	volume *corev1.PersistentVolume
}

func (d *disk) String() string { return "disk " + d.handle() }

func (d *disk) handle() string { return d.volume.Spec.CSI.VolumeHandle }

// newDisk claims a disk from a class like the default one, with fsType if that is not empty.
func newDisk(ctx context.Context, f *framework.Framework, name, fsType string) *disk {
	ginkgo.GinkgoHelper()
	class := classLike(defaultClass(ctx, f), f.Namespace+"-"+name, fsType)
	if len(nodesByZone(f.RequireNodes(ctx, 1))) > 1 {
		// Otherwise the disk could be made in a zone that our nodes are not in.
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
	}
	classes := f.Client.StorageV1().StorageClasses()
	ginkgo.DeferCleanup(func(ctx context.Context) error {
		return framework.IgnoreNotFound(classes.Delete(ctx, class.Name, metav1.DeleteOptions{}))
	}, ginkgo.NodeTimeout(time.Minute))
	framework.Must(classes.Create(ctx, class, metav1.CreateOptions{}))

	framework.Must(f.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class.Name,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			},
		},
	}, metav1.CreateOptions{}))
	d := &disk{f: f, claim: name}
	if *class.VolumeBindingMode == storagev1.VolumeBindingImmediate {
		d.awaitBound(ctx)
	}
	return d
}

// defaultClass picks the newest of several defaults, as the API server does.
func defaultClass(ctx context.Context, f *framework.Framework) storagev1.StorageClass {
	ginkgo.GinkgoHelper()
	classes := framework.Must(f.Client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})).Items
	classes = slices.DeleteFunc(classes, func(class storagev1.StorageClass) bool {
		return class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true"
	})
	if len(classes) == 0 {
		ginkgo.Fail("the cluster says that it has disks, but it has no default StorageClass")
	}
	return slices.MaxFunc(classes, func(a, b storagev1.StorageClass) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
}

func classLike(model storagev1.StorageClass, name, fsType string) *storagev1.StorageClass {
	class := &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: name},
		Provisioner:       model.Provisioner,
		Parameters:        map[string]string{},
		VolumeBindingMode: model.VolumeBindingMode,
		AllowedTopologies: model.AllowedTopologies,
		ReclaimPolicy:     new(corev1.PersistentVolumeReclaimDelete),
	}
	maps.Copy(class.Parameters, model.Parameters)
	for _, key := range []string{fsTypeParameter, "fstype", "fsType"} {
		delete(class.Parameters, key)
	}
	if fsType != "" {
		class.Parameters[fsTypeParameter] = fsType
	}
	return class
}

func (d *disk) awaitBound(ctx context.Context) {
	ginkgo.GinkgoHelper()
	if d.volume != nil {
		return
	}
	core := d.f.Client.CoreV1()
	d.f.Await(ctx, control.DiskProvision, "a disk to be provisioned for claim "+d.claim, func(ctx context.Context) error {
		claim, err := core.PersistentVolumeClaims(d.f.Namespace).Get(ctx, d.claim, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("the claim is %s", claim.Status.Phase)
		}
		d.volume, err = core.PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		return err
	})
	if d.volume.Spec.CSI == nil {
		ginkgo.Skip("needs a default StorageClass whose volumes are CSI volumes, and PersistentVolume " + d.volume.Name + " is not one")
	}
}

// remove deletes the disk, once it is seen to have left lastNode. A cloud does
// not delete an attached disk, and a detach may outlast the time for a deletion.
func (d *disk) remove(ctx context.Context, lastNode string) {
	ginkgo.GinkgoHelper()
	if lastNode != anyNode {
		d.awaitDetached(ctx, lastNode)
	}
	core := d.f.Client.CoreV1()
	gomega.Expect(core.PersistentVolumeClaims(d.f.Namespace).Delete(ctx, d.claim, metav1.DeleteOptions{})).To(gomega.Succeed())
	d.f.Await(ctx, control.DiskProvision, d.String()+" to be deleted", func(ctx context.Context) error {
		if err := framework.Gone(core.PersistentVolumes().Get(ctx, d.volume.Name, metav1.GetOptions{})); err != nil {
			return fmt.Errorf("PersistentVolume %s: %w", d.volume.Name, err)
		}
		return d.askProvider(ctx, func(view control.Disk) error {
			if view.Exists {
				return errors.New("its PersistentVolume is gone, but the provider still has it")
			}
			return nil
		})
	})
}
