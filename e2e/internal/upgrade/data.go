package upgrade

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const storedName = "stored"

// storedData is a Secret and a ConfigMap with random contents.
type storedData struct {
	secret *corev1.Secret
	config *corev1.ConfigMap
}

func (s *storedData) setUp(ctx context.Context, f *framework.Framework) {
	meta, core := metav1.ObjectMeta{Name: storedName}, f.Client.CoreV1()
	secret := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"value": []byte("\x00\xff" + rand.Text())}}
	s.secret = framework.Must(core.Secrets(f.Namespace).Create(ctx, secret, metav1.CreateOptions{}))
	config := &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"value": rand.Text()}}
	s.config = framework.Must(core.ConfigMaps(f.Namespace).Create(ctx, config, metav1.CreateOptions{}))
}

func (s *storedData) check(ctx context.Context, f *framework.Framework) {
	core := f.Client.CoreV1()
	gomega.Expect(core.Secrets(f.Namespace).Get(ctx, storedName, metav1.GetOptions{})).To(gomega.Equal(s.secret), "the Secret")
	gomega.Expect(core.ConfigMaps(f.Namespace).Get(ctx, storedName, metav1.GetOptions{})).To(gomega.Equal(s.config), "the ConfigMap")
}

const (
	definitionText = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: samples.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {plural: samples, kind: Sample}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {value: {type: string}}}}}]}}`
	sampleText = `{apiVersion: %s/v1, kind: Sample, metadata: {name: %s}, value: %q}`
)

// customResource is an object of a kind of its own.
type customResource struct {
	samples dynamic.ResourceInterface
	stored  *unstructured.Unstructured
}

func object(format string, args ...any) *unstructured.Unstructured {
	ginkgo.GinkgoHelper()
	parsed := &unstructured.Unstructured{}
	gomega.Expect(yaml.Unmarshal(fmt.Appendf(nil, format, args...), parsed)).To(gomega.Succeed())
	return parsed
}

func (c *customResource) setUp(ctx context.Context, f *framework.Framework) {
	client, group := framework.Must(dynamic.NewForConfig(f.Config)), f.Namespace+".kubetest.io"
	definitions := client.Resource(schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	definition := framework.Must(definitions.Create(ctx, object(definitionText, group), metav1.CreateOptions{}))
	ginkgo.DeferCleanup(func(ctx context.Context) error {
		return framework.IgnoreNotFound(definitions.Delete(ctx, definition.GetName(), metav1.DeleteOptions{}))
	}, ginkgo.NodeTimeout(time.Minute))

	c.samples = client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: "samples"}).Namespace(f.Namespace)
	sample := object(sampleText, group, storedName, rand.Text())
	f.Await(ctx, control.Controller, "the API server to store a custom resource", func(ctx context.Context) (err error) {
		c.stored, err = c.samples.Create(ctx, sample, metav1.CreateOptions{})
		return err
	})
}

func (c *customResource) check(ctx context.Context, _ *framework.Framework) {
	gomega.Expect(c.samples.Get(ctx, storedName, metav1.GetOptions{})).To(gomega.Equal(c.stored), "the custom resource")
}
