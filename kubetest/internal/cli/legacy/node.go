package legacy

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/kubetest/internal/run"
)

const nodeRunner = "test/e2e_node/runner/remote/run_remote.go"

// nodeTest runs the tree's program that makes machines, tests their kubelets and deletes them.
func (s steps) nodeTest() run.Script {
	getenv := s.job.Getenv
	script := run.Script{Name: "Node Tests", Kind: run.Test, Path: "go", Dir: s.nodeCheckout(), LateArgs: []string{
		"run", nodeRunner, "--cleanup", "-vmodule=*=4", "--ssh-env=gce", "--results-dir=${ARTIFACTS}",
		"--project=${PROJECT}", "--zone=${KUBE_GCE_ZONE}", "--runtime-config=${KUBE_RUNTIME_CONFIG}",
	}}
	if s.given("image-family") {
		script.LateArgs = append(script.LateArgs, "--images=${KUBE_GCE_NODE_IMAGE}", "--image-project=${KUBE_GCE_NODE_PROJECT}")
	}
	add := func(flag, value string) {
		if value != "" {
			script.Args = append(script.Args, "--"+flag+"="+value)
		}
	}
	add("ssh-user", cmp.Or(getenv("KUBE_SSH_USER"), getenv("USER")))
	add("ssh-key", getenv("JENKINS_GCE_SSH_PRIVATE_KEY_FILE"))
	ginkgoFlags := s.filters("--", shellescape.Quote)
	if s.job.TestArgs != "" {
		ginkgoFlags = append([]string{s.job.TestArgs}, ginkgoFlags...)
	}
	add("ginkgo-flags", strings.Join(ginkgoFlags, " "))
	add("test_args", s.nodeTestArgs)
	if s.job.Timeout > 0 {
		add("test-timeout", s.job.Timeout.String())
	}
	script.Args = append(script.Args, strings.Fields(s.nodeArgs)...)
	return script
}

// nodeCheckout returns the checkout in GOPATH when only that has the runner, which releases lack. "" is the run's tree.
func (s steps) nodeCheckout() string {
	holds := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, nodeRunner))
		return err == nil
	}
	if holds(s.config.Tree.Dir) || s.extractSource {
		return ""
	}
	for _, root := range filepath.SplitList(cmp.Or(s.job.Getenv("GOPATH"), filepath.Join(s.job.Getenv("HOME"), "go"))) {
		if dir := filepath.Join(root, "src", "k8s.io", "kubernetes"); holds(dir) {
			return dir
		}
	}
	return ""
}
