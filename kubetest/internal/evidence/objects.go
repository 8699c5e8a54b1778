package evidence

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/rundir"
)

const (
	objectsDir  = "objects"
	missingFile = "missing-objects.txt"
)

// object is an object that is fit to be saved.
type object struct {
	namespace, resource string
	json                []byte
}

// newObject refuses the objects that Kubernetes puts into every namespace.
func newObject(r kube.Resource, from runtime.Object) (object, bool) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	u := &unstructured.Unstructured{Object: fields}
	name, namespace := u.GetName(), u.GetNamespace()
	switch resource := nameOf(r); {
	case err != nil, !filepath.IsLocal(filepath.Join(namespace, resource)):
		return object{}, false
	case resource == "configmaps" && name == "kube-root-ca.crt", resource == "serviceaccounts" && name == "default":
		return object{}, false
	case resource == "secrets": // even its annotations may hold its data
		u = &unstructured.Unstructured{}
		u.SetName(name)
		u.SetNamespace(namespace)
	}
	u.SetManagedFields(nil)
	u.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	text, err := json.Marshal(u.Object)
	return object{namespace, nameOf(r), text}, err == nil
}

// yaml also teaches the redactor the secrets in the object, which are hidden when the run's files are.
func (o object) yaml(redactor *rundir.Redactor) ([]byte, error) {
	var fields map[string]any
	if err := kubejson.Unmarshal(o.json, &fields); err != nil {
		return nil, err
	}
	learnInline(redactor, fields)
	return yaml.JSONToYAML(o.json)
}

// save writes objects to objects/NAMESPACE/RESOURCE with a suffix, as YAML documents.
func save(dir string, objects []object, suffix string, mode int, redactor *rundir.Redactor) error {
	files := map[string][]byte{}
	for _, o := range objects {
		text, err := o.yaml(redactor)
		if err != nil {
			return fmt.Errorf("save the %s of %s: %w", o.resource, o.namespace, err)
		}
		name := filepath.Join(dir, objectsDir, o.namespace, o.resource+suffix)
		files[name] = append(append(files[name], "---\n"...), text...)
	}
	for name, text := range files {
		if err := writeFile(name, text, mode); err != nil {
			return err
		}
	}
	return nil
}

// saveList writes objects to one file, as the list that kubectl would print.
func saveList(name string, objects []object, redactor *rundir.Redactor) error {
	list := []byte("apiVersion: v1\nkind: List\nitems:\n")
	for _, o := range objects {
		text, err := o.yaml(redactor)
		if err != nil {
			return fmt.Errorf("save %s: %w", name, err)
		}
		list = fmt.Appendf(list, "- %s\n", strings.ReplaceAll(strings.TrimSuffix(string(text), "\n"), "\n", "\n  "))
	}
	return writeFile(name, list, os.O_TRUNC)
}

func noteMissing(dir string, lines ...string) error {
	if len(lines) == 0 {
		return nil
	}
	return writeFile(filepath.Join(dir, missingFile), []byte(strings.Join(lines, "\n")+"\n"), os.O_APPEND)
}

func writeFile(name string, data []byte, mode int) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
