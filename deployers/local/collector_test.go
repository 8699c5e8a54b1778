package local_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

// newKind must come first, long before the controller manager looks for new kinds by itself, 30 seconds after its start.
func (f fixture) newKind(t *testing.T) {
	const (
		definition = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		  "metadata": {"name": "toys.example.com"},
			"spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "Toy", "plural": "toys"},
			"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`
		toys = "/apis/example.com/v1/toys"
	)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	api, maps := f.client.Discovery().RESTClient(), f.client.CoreV1().ConfigMaps("default")
	create := func(path, object string) (created metav1.PartialObjectMetadata) {
		check(t, kube.Until(ctx, path, func(ctx context.Context) error {
			answer, err := api.Post().AbsPath(path).SetHeader("Content-Type",
				"application/json").SetHeader("Accept", "application/json").Body([]byte(object)).DoRaw(ctx)
			return errors.Join(err, json.Unmarshal(answer, &created))
		}))
		return created
	}
	create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
	toy := create(toys, `{"apiVersion": "example.com/v1", "kind": "Toy", "metadata": {"name": "owner"}}`)
	owners := []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Toy", Name: toy.Name, UID: toy.UID}}
	must(maps.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "owned", OwnerReferences: owners},
	}, metav1.CreateOptions{}))(t)
	check(t, api.Delete().AbsPath(toys, toy.Name).Do(ctx).Error())
	check(t, kube.Until(ctx, "the owned ConfigMap to go", func(ctx context.Context) error {
		if _, err := maps.Get(ctx, "owned", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	}))
}
