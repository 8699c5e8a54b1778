package kind

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers"
)

func writeKubeconfig(t *testing.T, path, name, authority string) {
	err := clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{name: {CertificateAuthorityData: []byte(authority)}},
		AuthInfos:      map[string]*api.AuthInfo{name: {}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
	if err != nil {
		t.Fatal(err)
	}
}

func TestKubeconfigCopyKeepsWhatIsNotOurs(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "config"), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	ref := newRef(t, deployers.Options{"kubeconfig-copy": link})
	writeKubeconfig(t, path, "work", "theirs")
	writeKubeconfig(t, ref.Kubeconfig(), "kind-c", "ours")
	expect := func(failure error, contexts ...string) {
		t.Helper()
		config, err := clientcmd.LoadFromFile(path)
		if err != nil || failure != nil {
			t.Fatal(err, failure)
		}
		if got := slices.Sorted(maps.Keys(config.Contexts)); !slices.Equal(got, contexts) || len(config.AuthInfos) != len(contexts) {
			t.Errorf("got the contexts %v and %d users, want %v", got, len(config.AuthInfos), contexts)
		}
	}
	expect(shareKubeconfig(t.Context(), ref), "kind-c", "work")
	expect(unshareKubeconfig(t.Context(), ref), "work")
	if !strings.Contains(read(path), "current-context: work") {
		t.Errorf("the earlier context is not current again:\n%s", read(path))
	}

	writeKubeconfig(t, path, "kind-c", "a later cluster of the same name")
	expect(unshareKubeconfig(t.Context(), ref), "kind-c")

	write(t, path, "[my notes")
	wantError(t, shareKubeconfig(t.Context(), ref), "update the kubeconfig")
	if read(path) != "[my notes" {
		t.Error("a file that is no kubeconfig was overwritten")
	}
}
