package disks

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/e2e/framework"
)

// anyNode leaves the choice to the scheduler.
const anyNode = ""

// user is not root, so a write succeeds only if the pod's fsGroup was applied to the disk.
const user = 1234

func (d *disk) path() string { return "/disks/" + d.claim }
func (d *disk) file() string { return d.path() + "/value" }

// holder returns a pod that keeps disks mounted until it is deleted.
func holder(name, node string, disks ...*disk) *corev1.Pod {
	return place(framework.IdlePod(name), node, disks)
}

// shell returns a pod that runs script with disks mounted.
func shell(name, node, script string, disks ...*disk) *corev1.Pod {
	return place(framework.Simulated(framework.Pod(name, framework.Busybox(), "sh", "-c", script)), node, disks)
}

// writing makes pod put value on the disk, through to the device, before it is Ready.
func writing(pod *corev1.Pod, value string, d *disk) *corev1.Pod {
	write := shell("write", anyNode, fmt.Sprintf("echo %[1]s >%[2]s && sync %[2]s %[3]s", value, d.file(), d.path()), d).Spec.Containers[0]
	write.Name = "write"
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, write)
	return pod
}

func place(pod *corev1.Pod, node string, disks []*disk) *corev1.Pod {
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(user)), FSGroup: new(int64(user))}
	for _, d := range disks {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: d.claim, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: d.claim},
		}})
		main := &pod.Spec.Containers[0]
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: d.claim, MountPath: d.path()})
	}
	if node != anyNode {
		// With nodeName the scheduler is skipped, and a claim that waits for a pod never binds.
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchFields: []corev1.NodeSelectorRequirement{
					{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
				},
			}}},
		}}
	}
	return pod
}

func createPod(ctx context.Context, f *framework.Framework, pod *corev1.Pod) {
	ginkgo.GinkgoHelper()
	framework.Must(f.Client.CoreV1().Pods(f.Namespace).Create(ctx, pod, metav1.CreateOptions{}))
}

// hold starts pod, sees its disk attached, and returns its node.
func hold(ctx context.Context, f *framework.Framework, pod *corev1.Pod, d *disk) (node string) {
	ginkgo.GinkgoHelper()
	node = f.StartPod(ctx, pod).Spec.NodeName
	d.awaitBound(ctx)
	d.awaitAttached(ctx, node)
	return node
}

// run runs pod to its end, deletes it, and returns its output and its node.
func run(ctx context.Context, f *framework.Framework, pod *corev1.Pod, disks ...*disk) (output, node string) {
	ginkgo.GinkgoHelper()
	output = f.RunPod(ctx, pod)
	node = framework.Must(f.Client.CoreV1().Pods(f.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})).Spec.NodeName
	for _, d := range disks {
		d.awaitBound(ctx)
	}
	f.DeletePod(ctx, pod.Name)
	return output, node
}

func (d *disk) expectContent(ctx context.Context, node, value string) {
	ginkgo.GinkgoHelper()
	read, _ := run(ctx, d.f, shell("reader", node, "cat "+d.file()+" 2>&1 || true", d), d)
	gomega.Expect(read).To(gomega.Equal(value+"\n"), "what a pod on %s read from %s", node, d)
}

// twoNodes returns two nodes that one disk can reach, or skips the spec.
func twoNodes(ctx context.Context, f *framework.Framework) (first, second string) {
	ginkgo.GinkgoHelper()
	zones := nodesByZone(f.RequireNodes(ctx, 2))
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		if nodes := zones[zone]; len(nodes) >= 2 {
			return nodes[0], nodes[1]
		}
	}
	ginkgo.Skip("needs two nodes in one zone, and each zone has one")
	return "", ""
}

func nodesByZone(nodes []corev1.Node) map[string][]string {
	zones := map[string][]string{}
	for _, node := range nodes {
		zone := node.Labels[corev1.LabelTopologyZone]
		zones[zone] = append(zones[zone], node.Name)
	}
	return zones
}
