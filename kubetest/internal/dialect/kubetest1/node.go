package kubetest1

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

const nodeRunner = "test/e2e_node/runner/remote/run_remote.go"

// nodeTest runs the tree's program that makes machines, tests their kubelets and deletes them.
func (t *translator) nodeTest() script {
	getenv := t.getenv
	made := script{Name: "Node Tests", Kind: test, Path: "go", Dir: t.nodeCheckout(), LateArgs: []string{
		"run", nodeRunner, "--cleanup", "-vmodule=*=4", "--ssh-env=gce", "--results-dir=${ARTIFACTS}",
		"--project=${PROJECT}", "--zone=${KUBE_GCE_ZONE}", "--runtime-config=${KUBE_RUNTIME_CONFIG}",
	}}
	if t.ImageFamily.Says() {
		made.LateArgs = append(made.LateArgs, "--images=${KUBE_GCE_NODE_IMAGE}", "--image-project=${KUBE_GCE_NODE_PROJECT}")
	}
	add := func(flag, value string) {
		if value != "" {
			made.Args = append(made.Args, "--"+flag+"="+value)
		}
	}
	add("ssh-user", cmp.Or(getenv("KUBE_SSH_USER"), getenv("USER")))
	add("ssh-key", getenv("JENKINS_GCE_SSH_PRIVATE_KEY_FILE"))
	ginkgoFlags := t.filters("--", shellescape.Quote)
	if t.testArgs() != "" {
		ginkgoFlags = append([]string{t.testArgs()}, ginkgoFlags...)
	}
	add("ginkgo-flags", strings.Join(ginkgoFlags, " "))
	add("test_args", t.NodeTestArgs.Value)
	if t.today.Timeout.Value > 0 {
		add("test-timeout", t.today.Timeout.Value.String())
	}
	made.Args = append(made.Args, strings.Fields(t.NodeArgs.Value)...)
	return made
}

// nodeCheckout returns the checkout in GOPATH when only that has the runner, which releases lack. "" is the run's tree.
func (t *translator) nodeCheckout() string {
	holds := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, nodeRunner))
		return err == nil
	}
	if holds(t.tree.Dir) || t.ExtractSource.Value {
		return ""
	}
	for _, root := range filepath.SplitList(cmp.Or(t.getenv("GOPATH"), filepath.Join(t.getenv("HOME"), "go"))) {
		if dir := filepath.Join(root, "src", "k8s.io", "kubernetes"); holds(dir) {
			return dir
		}
	}
	return ""
}
