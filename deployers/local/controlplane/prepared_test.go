package controlplane

import (
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// identities holds the UIDs of a prepared object, and of the one that tools take for the cluster's own.
type identities struct{ role, cluster types.UID }

func startOnce(t *testing.T, config Config) identities {
	config.Name, config.Dir, config.LogDir = "test", t.TempDir(), t.TempDir()
	plane, err := New(config)
	check(t, err)
	defer plane.Close()
	check(t, plane.Start(t.Context()))
	client, err := kube.Client(plane.Kubeconfig())
	check(t, err)
	role, err := client.RbacV1().ClusterRoles().Get(t.Context(), "system:node", metav1.GetOptions{})
	check(t, err)
	namespace, err := client.CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	check(t, err)
	return identities{role.UID, namespace.UID}
}

func TestAPreparedStoreIsUsedOnlyWhenSoundAndSharesOnlyRoles(t *testing.T) {
	config := Config{CacheDir: t.TempDir(), Binaries: clitest.KubeBinaries(t, APIServer)}
	first, second := startOnce(t, config), startOnce(t, config)
	if second.role != first.role || second.cluster == first.cluster {
		t.Errorf("the second start has %v after %v; want the same role in another cluster", second, first)
	}

	path, _ := (&Plane{config: config}).preparedFile()
	data, err := os.ReadFile(path)
	check(t, err)
	data[len(data)/2] ^= 1
	check(t, os.WriteFile(path, data, 0o600))
	if third := startOnce(t, config); third.role == first.role {
		t.Error("a damaged store was used")
	}
	_, err = readPrepared(path)
	check(t, err)

	config.Flags = map[string][]string{APIServer: {"--feature-gates=AllBeta=true"}}
	if path, _ := (&Plane{config: config}).preparedFile(); path != "" {
		t.Errorf("an API server with the user's flags would use %s", path)
	}
}
