package existing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
)

func TestOnlyTheChosenContextMustBeSound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	err := os.WriteFile(path, []byte(`{apiVersion: v1, kind: Config,
  clusters: [{name: a, cluster: {server: "https://a.invalid"}}, {name: b, cluster: {certificate-authority: gone.crt}}],
  contexts: [{name: sound, context: {cluster: a}}, {name: stale, context: {cluster: b}}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	for context, want := range map[string]string{"sound": "", "stale": "names a file that cannot be read", "typo": `["sound" "stale"]`} {
		ref := deployers.Ref{StateDir: t.TempDir(), Options: deployers.Options{"kubeconfig": path, "context": context}}
		_, err := deployer{}.Attach(t.Context(), ref, deployers.Spec{})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", context, err, want)
		}
	}
}
