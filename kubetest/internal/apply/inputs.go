package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// inputsOf returns the Secrets and ConfigMaps without which a pod cannot start.
func inputsOf(pod *corev1.Pod) (inputs []address) {
	add := func(kind, name string, optional *bool) {
		if optional == nil || !*optional {
			inputs = append(inputs, address{"v1", kind, strings.ToLower(kind) + "s", pod.Namespace, name})
		}
	}
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.Secret != nil:
			add("Secret", v.Secret.SecretName, v.Secret.Optional)
		case v.ConfigMap != nil:
			add("ConfigMap", v.ConfigMap.Name, v.ConfigMap.Optional)
		case v.Projected != nil:
			for _, s := range v.Projected.Sources {
				if s.Secret != nil {
					add("Secret", s.Secret.Name, s.Secret.Optional)
				} else if s.ConfigMap != nil && s.ConfigMap.Name != "kube-root-ca.crt" { // the cluster makes that one
					add("ConfigMap", s.ConfigMap.Name, s.ConfigMap.Optional)
				}
			}
		}
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		// An init container may be about to make what a later one reads, so only a container that has tried counts.
		if !slices.ContainsFunc(statuses(pod), func(s corev1.ContainerStatus) bool {
			return s.Name == c.Name && s.State.Waiting != nil && s.State.Waiting.Reason == "CreateContainerConfigError"
		}) {
			continue
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				add("Secret", from.SecretRef.Name, from.SecretRef.Optional)
			} else if from.ConfigMapRef != nil {
				add("ConfigMap", from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				add("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				add("ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
	}
	return inputs
}

// missingInput finds a Secret or ConfigMap that is not there, and decides whether anything will make it.
func (r *rollout) missingInput(ctx context.Context, pod *corev1.Pod) *problem {
	for _, input := range inputsOf(pod) {
		if !apierrors.IsNotFound(r.server.get(ctx, input, new(struct{}))) {
			continue
		}
		p := &problem{text: fmt.Sprintf("pod %s needs the %s %q, which does not exist", pod.Name, input.Kind, input.Name), pod: pod}
		certificates, _ := list[object](ctx, r.server, address{APIVersion: certManager + "/v1", Resource: "certificates", Namespace: pod.Namespace}, "", "")
		var made []string
		for _, certificate := range certificates {
			made = append(made, text(&certificate, "spec.secretName"))
		}
		if input.Kind == "Secret" && slices.Contains(made, input.Name) || slices.ContainsFunc(r.items, func(it *item) bool { return mayMake(it, input.Name) }) {
			p.text += " yet"
			return p
		}
		if p.text, p.limit = p.text+", and nothing will make it", r.inputLimit(); len(made) > 0 && input.Kind == "Secret" {
			p.text += "; the Certificates make " + strings.Join(made, " and ")
		}
		return p
	}
	return nil
}

// mayMake says whether an object names the input, as a custom resource or an annotation that asks a controller for it does.
func mayMake(it *item, name string) bool {
	if it.manifest == nil || it.stage == workloads || it.stage == definitions {
		return false
	}
	asks := any(it.manifest.GetAnnotations())
	if group := it.group(); strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && group != certManager {
		if asks = it.manifest.Object; strings.HasPrefix(name, it.Name) {
			return true
		}
	}
	data, _ := json.Marshal(asks)
	return strings.Contains(string(data), strconv.Quote(name))
}

// inputLimit leaves other workloads the time to make what a pod lacks.
func (r *rollout) inputLimit() limit {
	if r.workloads() > 1 {
		return afterOthers(operatorLag)
	}
	return after(lag)
}
