// Package e2e tests the operator as its users meet it, on the cluster that KUBECONFIG names.
package e2e

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "example.com/controller/api/v1"
)

// patience is how long the operator may take to act.
const patience = 20 * time.Second

func TestAGreetingGetsAConfigMap(t *testing.T) {
	c := connect(t)
	greeting := create(t, c, v1.GreetingSpec{Who: "world"})
	awaitMessage(t, c, greeting, "Hello, world!")
}

func TestAnEditReachesTheConfigMap(t *testing.T) {
	c := connect(t)
	greeting := create(t, c, v1.GreetingSpec{Who: "Ada", Language: "es"})
	awaitMessage(t, c, greeting, "Hola, Ada!")
	check(t, c.Patch(t.Context(), greeting, client.RawPatch(client.Merge.Type(), []byte(`{"spec": {"language": "fr"}}`))))
	awaitMessage(t, c, greeting, "Bonjour, Ada!")
}

func TestAnUnknownLanguageIsRefused(t *testing.T) {
	err := connect(t).Create(t.Context(), newGreeting(v1.GreetingSpec{Who: "world", Language: "tlh"}))
	if err == nil || !strings.Contains(err.Error(), `does not speak "tlh"`) {
		t.Errorf("want the webhook's refusal, got %v", err)
	}
}

func connect(t *testing.T) client.Client {
	kubeconfig := os.Getenv("KUBECONFIG")
	if kubeconfig == "" {
		t.Fatal("these tests need a cluster; run them with: kubetest --up --test --down")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	check(t, err)
	config.QPS = -1
	scheme := runtime.NewScheme()
	check(t, errors.Join(corev1.AddToScheme(scheme), v1.AddToScheme(scheme)))
	c, err := client.New(config, client.Options{Scheme: scheme})
	check(t, err)
	return c
}

// newGreeting has a name of its own, so that the tests can run again on a kept cluster.
func newGreeting(spec v1.GreetingSpec) *v1.Greeting {
	return &v1.Greeting{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "test-"}, Spec: spec}
}

func create(t *testing.T, c client.Client, spec v1.GreetingSpec) *v1.Greeting {
	t.Helper()
	greeting := newGreeting(spec)
	check(t, c.Create(t.Context(), greeting))
	return greeting
}

func awaitMessage(t *testing.T, c client.Client, greeting *v1.Greeting, want string) {
	t.Helper()
	var card corev1.ConfigMap
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(greeting), &card)
		return card.Data["message"] == want, client.IgnoreNotFound(err)
	})
	if wait.Interrupted(err) {
		t.Fatalf("the ConfigMap says %q, want %q", card.Data["message"], want)
	}
	check(t, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
