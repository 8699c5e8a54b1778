package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

const (
	disksAddon        = "disks"
	balancerAddon     = "loadbalancer"
	certificatesAddon = "certificates"
)

// addonHint is empty unless the cluster could have the add-on, and lacks it.
func (c Cluster) addonHint(name string) string {
	if has, could := c.Addons[name]; has || !could {
		return ""
	}
	return fmt.Sprintf("; the add-on %s would see to that: give --addons=%[1]s", name)
}

// claimHint names the claim that keeps a pod from being scheduled.
func (s *session) claimHint(ctx context.Context, pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		name := pod.Name + "-" + volume.Name
		if volume.PersistentVolumeClaim != nil {
			name = volume.PersistentVolumeClaim.ClaimName
		} else if volume.Ephemeral == nil {
			continue
		}
		claim, err := s.server.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && lacksClass(claim) {
			return fmt.Sprintf(" The claim %s has no storage class to bind it%s", name, s.addonHint(disksAddon))
		}
	}
	return ""
}

func lacksClass(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Status.Phase == corev1.ClaimPending && claim.Spec.StorageClassName == nil && claim.Spec.VolumeName == ""
}

// AwaitedAddons has a line for the claims, and one for the load balancers, that wait for an add-on which the cluster lacks.
// It explains the failure of a command that has installed them itself.
func (c Cluster) AwaitedAddons(ctx context.Context) (lines []string) {
	s, err := c.connect()
	if err != nil {
		return nil
	}
	ctx = kube.Quiet(ctx)
	find := func(kind, addon, lacks string, waits func(*object) bool) {
		if c.addonHint(addon) == "" {
			return
		}
		all, err := s.at(coreAddress(kind, "", "")).List(ctx, metav1.ListOptions{})
		if err != nil {
			return // it is only a hint
		}
		var waiting []address
		for _, o := range all.Items {
			if waits(&o) {
				waiting = append(waiting, coreAddress(kind, o.GetNamespace(), o.GetName()))
			}
		}
		if len(waiting) > 0 {
			lines = append(lines, fmt.Sprintf("nothing gives %s to %s%s", lacks, some(waiting), c.addonHint(addon)))
		}
	}
	find("PersistentVolumeClaim", disksAddon, "a volume", func(o *object) bool {
		claim, err := as[corev1.PersistentVolumeClaim](o)
		return err == nil && lacksClass(claim)
	})
	find("Service", balancerAddon, "an address", lacksAddress)
	return lines
}
