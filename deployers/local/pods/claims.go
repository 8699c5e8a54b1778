package pods

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// claims holds the data of the add-on's disks: a directory for each, as long as its PersistentVolume exists.
type claims struct {
	client kubernetes.Interface
	dir    string
	watch  func()
}

func newClaims(life context.Context, host *sandbox.Host, config Config) *claims {
	c := &claims{client: config.Client, dir: filepath.Join(config.Dir, "disks")}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "persistentvolumes", "", fields.Everything()),
		ObjectType:    &corev1.PersistentVolume{},
		Handler: cache.ResourceEventHandlerFuncs{DeleteFunc: func(item any) {
			volume, is := item.(*corev1.PersistentVolume)
			if !is || !isDisk(volume) || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
				return
			}
			if err := host.Remove(life, c.dirOf(volume)); err != nil {
				config.Log.Warn("cannot remove a disk's data", "volume", volume.Name, "error", err)
			}
		}},
	})
	c.watch = sync.OnceFunc(func() { go informer.RunWithContext(life) })
	return c
}

func isDisk(volume *corev1.PersistentVolume) bool {
	return volume.Spec.CSI != nil && volume.Spec.CSI.Driver == control.DiskDriver
}

// dirOf goes by the disk, which a later PersistentVolume may name again. Anybody may have written its handle.
func (c *claims) dirOf(volume *corev1.PersistentVolume) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(volume.Spec.CSI.VolumeHandle))))
}

// open returns the directory of a claim that is bound.
func (c *claims) open(ctx context.Context, namespace, name string) (string, error) {
	claim, err := c.client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	volume, err := c.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if !isDisk(volume) {
		return "", fmt.Errorf("the PersistentVolume %s is not of the add-on disks; host paths and CSI drivers need --deployment=kind",
			volume.Name)
	}
	c.watch()
	return c.dirOf(volume), os.MkdirAll(c.dirOf(volume), 0o755)
}
