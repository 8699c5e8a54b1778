package hollow

import (
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
)

func (f *Fleet) newNode(number int) *corev1.Node {
	name, podRange := f.config.Name(number), netip.PrefixFrom(podIP(number, 0), 24).String()
	labels := map[string]string{
		corev1.LabelHostname: name, corev1.LabelTopologyZone: f.config.Zone(number),
		corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": runtime.GOARCH, // or the node controller patches them in
	}
	maps.Copy(labels, f.config.Labels)
	labels[Label] = "true"
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: f.config.CPU, corev1.ResourceMemory: f.config.Memory,
		corev1.ResourcePods:             *resource.NewQuantity(int64(f.config.Pods), resource.DecimalSI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(100<<30, resource.BinarySI),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: map[string]string{
			"volumes.kubernetes.io/controller-managed-attach-detach": "true",
		}},
		Spec: corev1.NodeSpec{PodCIDR: podRange, PodCIDRs: []string{podRange}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: nodeIP(number).String()},
				{Type: corev1.NodeHostName, Address: name},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: 10250}},
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem: "linux", Architecture: runtime.GOARCH,
				OSImage: "hollow", ContainerRuntimeVersion: "hollow://1",
			},
		},
	}
	if f.config.Guest {
		node.Spec.PodCIDR, node.Spec.PodCIDRs, node.Status.Addresses = "", nil, node.Status.Addresses[1:]
	}
	if f.config.Tainted {
		node.Spec.Taints = []corev1.Taint{{Key: Label, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	}
	markHealthy(&node.Status, time.Now())
	return node
}

// describeKubelet sets what follows from the kubelet's version.
func (m *machine) describeKubelet(status *corev1.NodeStatus) {
	status.NodeInfo.KubeletVersion, status.DeclaredFeatures = m.version, m.features.declared
	if m.features.groupsPolicy {
		status.Features = &corev1.NodeFeatures{SupplementalGroupsPolicy: new(true)}
	}
}

func healthyConditions() []corev1.NodeCondition {
	return []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "the hollow node is ready"},
	}
}

// markHealthy sets the conditions that a kubelet owns, and returns when they are due to be posted again.
func markHealthy(status *corev1.NodeStatus, now time.Time) (due time.Time) {
	for _, want := range healthyConditions() {
		c := nodeCondition(status, want.Type)
		want.LastHeartbeatTime, want.LastTransitionTime = c.LastHeartbeatTime, c.LastTransitionTime
		if c.Status != want.Status {
			want.LastTransitionTime = metav1.NewTime(now)
		}
		if c.Status != want.Status || now.Sub(c.LastHeartbeatTime.Time) >= reportInterval {
			want.LastHeartbeatTime = metav1.NewTime(now)
		}
		*c, due = want, want.LastHeartbeatTime.Add(reportInterval)
	}
	return due
}

// markLost writes what the node controller would after its grace period.
// Shortening that period instead would make healthy nodes flap on a busy machine.
func markLost(status *corev1.NodeStatus, now time.Time) {
	for _, healthy := range healthyConditions() {
		if c := nodeCondition(status, healthy.Type); c.Status != corev1.ConditionUnknown {
			c.Status, c.LastTransitionTime = corev1.ConditionUnknown, metav1.NewTime(now)
			c.Reason, c.Message = "NodeStatusUnknown", "the hollow node was stopped"
		}
	}
}

// nodeCondition adds the condition if it is missing.
func nodeCondition(status *corev1.NodeStatus, kind corev1.NodeConditionType) *corev1.NodeCondition {
	at := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	if at < 0 {
		at, status.Conditions = len(status.Conditions), append(status.Conditions, corev1.NodeCondition{Type: kind})
	}
	return &status.Conditions[at]
}

// mirrorExtendedResources makes allocatable what somebody patched into the capacity.
func mirrorExtendedResources(status *corev1.NodeStatus) {
	extended := func(name corev1.ResourceName, _ resource.Quantity) bool { return strings.Contains(string(name), "/") }
	maps.DeleteFunc(status.Allocatable, extended)
	for name, quantity := range status.Capacity {
		if extended(name, quantity) && status.Allocatable != nil {
			status.Allocatable[name] = quantity
		}
	}
}

func serverVersion(ctx context.Context, client kubernetes.Interface) (string, error) {
	body, err := client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info version.Info
	err = json.Unmarshal(body, &info)
	return info.GitVersion, err
}
