//go:build testbed

package kind_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// kubectlFor returns a function that runs kubectl on one cluster and returns its output.
func kubectlFor(t *testing.T, kubeconfig string) func(args ...string) string {
	program, flags := clitest.KubeBinaries(t, "kubectl")["kubectl"], []string{"--kubeconfig=" + kubeconfig, "--cache-dir=" + t.TempDir()}
	return func(args ...string) string {
		t.Helper()
		return output(t, program, slices.Concat(flags, args)...)
	}
}

// buildImage returns an image with a shell and curl, whose file /content holds content.
func buildImage(t *testing.T, name, content string) deployers.Image {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "content"), []byte(content), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM docker.io/envoyproxy/envoy:v1.36.2\nCOPY content /\n"), 0o644))
	engine(t, "build", "--tag="+name, dir)
	image := deployers.Image{Name: name, Digest: content, Archive: filepath.Join(dir, "image.tar")}
	engine(t, "save", "--output", image.Archive, name)
	engine(t, "rmi", "--no-prune", name)
	return image
}

// expectContent runs a pod of image on each node, with a pull policy, and expects it to see content.
func expectContent(t *testing.T, ref deployers.Ref, image, policy, content string, nodes ...string) {
	t.Helper()
	kubectl, run := kubectlFor(t, ref.Kubeconfig()), strings.ToLower(rand.Text()[:8])
	for _, node := range nodes {
		kubectl("run", run+"-"+node, "--labels=run="+run, "--image="+image, "--image-pull-policy="+policy, "--restart=Never",
			fmt.Sprintf(`--overrides={"spec": {"nodeName": %q}}`, node), "--command", "--", "cat", "/content")
	}
	kubectl("wait", "pods", "--selector=run="+run, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=3m")
	for _, node := range nodes {
		if got := kubectl("logs", run+"-"+node); got != content {
			t.Errorf("%s with the policy %s holds %q on %s, want %q", image, policy, got, node, content)
		}
	}
}
