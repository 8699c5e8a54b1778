// Package downward is the downward API: what a pod may learn of itself, in variables and in files.
package downward

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Field returns the value of a fieldRef.
func Field(pod *corev1.Pod, path string) (string, error) {
	if field, key, subscripted := strings.Cut(strings.TrimSuffix(path, "']"), "['"); subscripted {
		if field == "metadata.labels" {
			return pod.Labels[key], nil
		}
		return pod.Annotations[key], nil
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "metadata.labels":
		return lines(pod.Labels), nil
	case "metadata.annotations":
		return lines(pod.Annotations), nil
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs":
		return pod.Status.HostIP, nil
	case "status.podIP", "status.podIPs":
		return pod.Status.PodIP, nil
	}
	return "", fmt.Errorf("unsupported fieldPath: %s", path)
}

func lines(values map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, key+"="+strconv.Quote(values[key]))
	}
	return strings.Join(lines, "\n")
}

// Resource returns the value of a resourceFieldRef, which is about the container own unless it names
// another. Without a limit, a container may use what its pod may, or else all of its node.
func Resource(pod *corev1.Pod, node *corev1.Node, own string, ref *corev1.ResourceFieldSelector) (string, error) {
	containers, wanted := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), cmp.Or(ref.ContainerName, own)
	at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == wanted })
	if at < 0 {
		return "", fmt.Errorf("container %s not found", wanted)
	}
	kind, text, _ := strings.Cut(ref.Resource, ".")
	name := corev1.ResourceName(text)
	amount := containers[at].Resources.Requests[name]
	if kind == "limits" {
		if amount = containers[at].Resources.Limits[name]; amount.IsZero() && pod.Spec.Resources != nil {
			amount = pod.Spec.Resources.Limits[name]
		}
		if amount.IsZero() {
			amount = node.Status.Allocatable[name]
		}
	}
	value, divisor := amount.Value(), cmp.Or(ref.Divisor.Value(), 1)
	if name == corev1.ResourceCPU {
		value, divisor = amount.MilliValue(), cmp.Or(ref.Divisor.MilliValue(), 1000)
	}
	return strconv.FormatInt((value+divisor-1)/divisor, 10), nil
}
