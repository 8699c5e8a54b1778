package disks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers/addons/disks/internal/driver"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/store"
	"github.com/kubetest/kubetest/internal/kube"
)

const (
	className         = "kubetest-disks"
	defaultAnnotation = "storageclass.kubernetes.io/is-default-class"
	// registrationTime is far above a real registration. It only turns a hang into a message.
	registrationTime = 2 * time.Minute
)

// declare creates the CSIDriver and makes our class the only default one.
func declare(ctx context.Context, client kubernetes.Interface) error {
	storage := client.StorageV1()
	_, err := storage.CSIDrivers().Create(ctx, &storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: store.Driver},
		Spec:       storagev1.CSIDriverSpec{AttachRequired: new(true), FSGroupPolicy: new(storagev1.FileFSGroupPolicy)},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create the CSIDriver %s: %w", store.Driver, err)
	}
	others, err := storage.StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the StorageClasses: %w", err)
	}
	_, err = storage.StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: className, Annotations: map[string]string{defaultAnnotation: "true"}},
		Provisioner: store.Driver,
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create the StorageClass %s: %w", className, err)
	}
	for _, class := range others.Items {
		if class.Annotations[defaultAnnotation] != "true" {
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"false"}}}`, defaultAnnotation)
		if _, err := storage.StorageClasses().Patch(ctx, class.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("take the default from the StorageClass %s: %w", class.Name, err)
		}
	}
	return nil
}

// awaitRegistration waits until each node's kubelet has spoken to the driver.
func awaitRegistration(ctx context.Context, client kubernetes.Interface, nodes []driver.Node) error {
	ctx, cancel := context.WithTimeout(ctx, registrationTime)
	defer cancel()
	for _, node := range nodes {
		err := kube.Until(ctx, "the kubelet of "+node.Name+" to register the CSI driver", func(ctx context.Context) error {
			known, err := client.StorageV1().CSINodes().Get(ctx, node.Name, metav1.GetOptions{})
			ours := func(d storagev1.CSINodeDriver) bool { return d.Name == store.Driver }
			if err == nil && !slices.ContainsFunc(known.Spec.Drivers, ours) {
				return errors.New("its CSINode does not list " + store.Driver)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
