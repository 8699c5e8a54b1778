package kube

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// ReferenceKind is the kind of object that a pod reads.
type ReferenceKind string

const (
	Secret    ReferenceKind = "Secret"
	ConfigMap ReferenceKind = "ConfigMap"
)

// Reference is a pod's use of a Secret or a ConfigMap of its namespace.
type Reference struct {
	Kind ReferenceKind
	Name string
	// Keys is empty if the pod takes whatever the object holds.
	Keys     []string
	Optional bool
}

// Read returns the object's data. An optional object that is missing has none; any other is the API's error.
func (r Reference) Read(ctx context.Context, client kubernetes.Interface, namespace string) (map[string][]byte, error) {
	data := map[string][]byte{}
	var err error
	if r.Kind == Secret {
		var secret *corev1.Secret
		if secret, err = client.CoreV1().Secrets(namespace).Get(ctx, r.Name, metav1.GetOptions{}); err == nil {
			maps.Copy(data, secret.Data)
		}
	} else {
		var configMap *corev1.ConfigMap
		if configMap, err = client.CoreV1().ConfigMaps(namespace).Get(ctx, r.Name, metav1.GetOptions{}); err == nil {
			maps.Copy(data, configMap.BinaryData)
			for key, value := range configMap.Data {
				data[key] = []byte(value)
			}
		}
	}
	if r.Optional && apierrors.IsNotFound(err) {
		return data, nil
	}
	return data, err
}

// MissingKey returns the first key that the pod needs and data lacks, or "".
func (r Reference) MissingKey(data map[string][]byte) string {
	for _, key := range r.Keys {
		if _, found := data[key]; !found && !r.Optional {
			return key
		}
	}
	return ""
}

// PodReferences returns all that a pod reads, through the volumes that it uses and its containers' variables.
func PodReferences(spec *corev1.PodSpec) (references []Reference) {
	for _, volume := range UsedVolumes(spec) {
		references = append(references, VolumeReferences(volume)...)
	}
	for _, c := range Containers(spec) {
		references = append(references, EnvReferences(&c)...)
	}
	return references
}

// UsedVolumes leaves out those that no container asks for, as a kubelet does.
func UsedVolumes(spec *corev1.PodSpec) []corev1.Volume {
	used := map[string]bool{}
	for _, c := range Containers(spec) {
		for _, mount := range c.VolumeMounts {
			used[mount.Name] = true
		}
		for _, device := range c.VolumeDevices {
			used[device.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool { return !used[v.Name] })
}

// VolumeReferences returns the objects whose data a volume holds.
func VolumeReferences(volume corev1.Volume) (references []Reference) {
	add := func(kind ReferenceKind, name string, items []corev1.KeyToPath, optional *bool) {
		r := Reference{Kind: kind, Name: name, Optional: ptr.Deref(optional, false)}
		for _, item := range items {
			r.Keys = append(r.Keys, item.Key)
		}
		references = append(references, r)
	}
	if s := volume.Secret; s != nil {
		add(Secret, s.SecretName, s.Items, s.Optional)
	}
	if c := volume.ConfigMap; c != nil {
		add(ConfigMap, c.Name, c.Items, c.Optional)
	}
	for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if s := source.Secret; s != nil {
			add(Secret, s.Name, s.Items, s.Optional)
		}
		if c := source.ConfigMap; c != nil {
			add(ConfigMap, c.Name, c.Items, c.Optional)
		}
	}
	return references
}

// EnvReferences returns the objects from which a container takes variables, in the order in which a kubelet reads them.
func EnvReferences(c *corev1.Container) (references []Reference) {
	for _, from := range c.EnvFrom {
		if r, ok := EnvFromReference(from); ok {
			references = append(references, r)
		}
	}
	for _, variable := range c.Env {
		if r, ok := VariableReference(variable.ValueFrom); ok {
			references = append(references, r)
		}
	}
	return references
}

// EnvFromReference returns the object that an entry of envFrom names.
func EnvFromReference(from corev1.EnvFromSource) (Reference, bool) {
	if s := from.SecretRef; s != nil {
		return Reference{Kind: Secret, Name: s.Name, Optional: ptr.Deref(s.Optional, false)}, true
	}
	if c := from.ConfigMapRef; c != nil {
		return Reference{Kind: ConfigMap, Name: c.Name, Optional: ptr.Deref(c.Optional, false)}, true
	}
	return Reference{}, false
}

// VariableReference returns the object and the one key that a variable comes from. from may be nil.
func VariableReference(from *corev1.EnvVarSource) (Reference, bool) {
	if from == nil {
		return Reference{}, false
	}
	if s := from.SecretKeyRef; s != nil {
		return Reference{Kind: Secret, Name: s.Name, Keys: []string{s.Key}, Optional: ptr.Deref(s.Optional, false)}, true
	}
	if c := from.ConfigMapKeyRef; c != nil {
		return Reference{Kind: ConfigMap, Name: c.Name, Keys: []string{c.Key}, Optional: ptr.Deref(c.Optional, false)}, true
	}
	return Reference{}, false
}
