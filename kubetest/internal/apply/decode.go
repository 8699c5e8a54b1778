package apply

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/internal/plaintext"
)

// decode reads YAML documents or JSON values, and takes the objects out of any List.
func decode(data []byte) (objects []*object, err error) {
	text, err := plaintext.Decode(data)
	if err != nil {
		return nil, err
	}
	documents := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for n := 1; ; n++ {
		var content map[string]any
		err := documents.Decode(&rawObject{&content})
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && len(content) > 0 {
			objects, err = appendObjects(objects, content)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// rawObject keeps whole numbers whole, which encoding/json alone would not.
type rawObject struct{ content *map[string]any }

func (r *rawObject) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, r.content); err != nil {
		return errors.New("it is not a Kubernetes object")
	}
	return nil
}

func appendObjects(objects []*object, content map[string]any) (_ []*object, err error) {
	o := &object{Object: content}
	name := o.GetName() + o.GetGenerateName()
	switch items, isList := content["items"]; {
	case o.GetKind() == "" || o.GroupVersionKind().Version == "":
		return nil, errors.New("it needs an apiVersion and a kind")
	case strings.HasSuffix(o.GetKind(), "List") && isList && (items == nil || o.IsList()):
		elements, _ := items.([]any)
		for _, element := range elements {
			inner, _ := element.(map[string]any)
			if inner != nil && inner["kind"] == nil && inner["apiVersion"] == nil { // as the server lists them
				inner["kind"], inner["apiVersion"] = strings.TrimSuffix(o.GetKind(), "List"), o.GetAPIVersion()
			}
			if objects, err = appendObjects(objects, inner); err != nil {
				return nil, err
			}
		}
		return objects, nil
	case name == "":
		return nil, fmt.Errorf("the %s needs a metadata.name", o.GetKind())
	case len(rest.IsValidPathSegmentName(name)) > 0 || len(rest.IsValidPathSegmentName(o.GetNamespace())) > 0:
		return nil, fmt.Errorf("the name and namespace of the %s %q may not hold / or %%, or be only dots", o.GetKind(), name)
	}
	if err := checkTypes(o); err != nil {
		return nil, fmt.Errorf("%s %s: %w", o.GetKind(), name, err)
	}
	normalize(o)
	return append(objects, o), nil
}

func isBuiltIn(kind schema.GroupVersionKind) bool {
	return scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Group == "apiextensions.k8s.io" || kind.Group == "apiregistration.k8s.io"
}

// checkTypes finds a value of the wrong type in an object of a built-in kind. An unknown field is left to the server, which may be newer.
func checkTypes(o *object) error {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil
	}
	data, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, typed)
}

// normalize drops what a file keeps of the cluster that it was exported from, and writes a Secret as the server stores it.
func normalize(o *object) {
	metadata, _ := o.Object["metadata"].(map[string]any)
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, field)
	}
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil })
	annotations, _ := metadata["annotations"].(map[string]any)
	maps.DeleteFunc(annotations, func(key string, _ any) bool { return strings.HasPrefix(key, holderPrefix) || key == originalKey })
	if addressOf(o).groupKind() != "Secret" {
		return
	}
	if o.Object["data"] == nil {
		delete(o.Object, "data")
	}
	plain, _ := o.Object["stringData"].(map[string]any)
	for key, value := range plain {
		text, _ := value.(string) // or null, by checkTypes
		_ = unstructured.SetNestedField(o.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
	}
	delete(o.Object, "stringData")
}

func (c Cluster) redactSecrets(objects []*object) {
	for _, o := range objects {
		if c.Redact == nil || addressOf(o).groupKind() != "Secret" {
			continue
		}
		data, _ := o.Object["data"].(map[string]any)
		for _, value := range data {
			encoded, _ := value.(string)
			if secret, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				c.Redact(string(secret))
			}
		}
	}
}
