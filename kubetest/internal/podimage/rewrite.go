package podimage

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubetest/kubetest/kubetest/internal/image"
)

// KoNames returns the ko:// names in objects, each once. As for ko, any whole string may be one.
func KoNames(objects []*unstructured.Unstructured) []string {
	names := map[string]bool{}
	for _, object := range objects {
		mapStrings(object.Object, nil, "", func(_ map[string]any, _, text string) string {
			if strings.HasPrefix(text, image.KoPrefix) {
				names[text] = true
			}
			return text
		})
	}
	return slices.Sorted(maps.Keys(names))
}

// Rewrite gives the images in objects the names that they have on the cluster. It also changes
// other strings that are a whole name with its tag, such as the one that tells an operator what to run.
func (t *Tracker) Rewrite(objects []*unstructured.Unstructured) {
	for _, own := range slices.DeleteFunc(slices.Clone(t.images), func(i Image) bool { return i.reference() == i.Name }) {
		canonical := image.Canonical(own.Name)
		for _, object := range objects {
			mapStrings(object.Object, nil, "", func(fields map[string]any, key, text string) string {
				named := key == "image" && image.Canonical(text) == canonical || text == own.Name && strings.Contains(text, ":")
				if !named {
					return text
				}
				if key == "image" && own.Pushed != "" && fields["imagePullPolicy"] == string(corev1.PullNever) {
					fields["imagePullPolicy"] = string(corev1.PullIfNotPresent)
				}
				return own.reference()
			})
		}
	}
}

// mapStrings changes each string of a decoded document, in place. change is told the nearest mapping and key above it.
func mapStrings(value any, fields map[string]any, key string, change func(fields map[string]any, key, text string) string) any {
	switch v := value.(type) {
	case string:
		return change(fields, key, v)
	case []any:
		for i, element := range v {
			v[i] = mapStrings(element, fields, key, change)
		}
	case map[string]any:
		for key, field := range v {
			v[key] = mapStrings(field, v, key, change)
		}
	}
	return value
}
