package release

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/internal/suggest"
)

const (
	hostPlatform   = runtime.GOOS + "/" + runtime.GOARCH
	hostSuffix     = runtime.GOOS + "-" + runtime.GOARCH
	scriptsTarball = "kubernetes.tar.gz"
)

// part is one of the tarballs that a release is divided into.
type part string

const (
	server part = "server"
	client part = "client"
	tests  part = "test"
)

func (p part) tarball() string { return "kubernetes-" + string(p) + "-" + hostSuffix + ".tar.gz" }

// binary says where each source keeps a program.
type binary struct {
	part  part   // empty if no tarball has it
	conda string // the conda-forge package, if there is one
	goPkg string
}

func catalog() map[string]binary {
	const cmd = "k8s.io/kubernetes/cmd/"
	return map[string]binary{
		"kube-apiserver":          {server, "kubernetes-server", cmd + "kube-apiserver"},
		"kube-controller-manager": {server, "kubernetes-server", cmd + "kube-controller-manager"},
		"kube-scheduler":          {server, "kubernetes-server", cmd + "kube-scheduler"},
		"kube-proxy":              {server, "kubernetes-node", cmd + "kube-proxy"},
		"kubelet":                 {server, "kubernetes-node", cmd + "kubelet"},
		"kubeadm":                 {server, "kubernetes-node", cmd + "kubeadm"},
		"kubectl":                 {client, "kubernetes-client", cmd + "kubectl"},
		"kubemark":                {tests, "", cmd + "kubemark"},
		"e2e.test":                {tests, "", "k8s.io/kubernetes/test/e2e"},
		"e2e_node.test":           {tests, "", "k8s.io/kubernetes/test/e2e_node"},
		etcd:                      {"", "", "go.etcd.io/etcd/server/v3"},
		"ginkgo":                  {tests, "", "github.com/onsi/ginkgo/v2/ginkgo"},
	}
}

// Names lists the binaries that can be asked for.
func Names() []string { return slices.Sorted(maps.Keys(catalog())) }

// CheckNames returns a usage error for each name that is not in Names.
func CheckNames(names ...string) error {
	var problems []error
	for _, name := range names {
		if !slices.Contains(Names(), name) {
			problems = append(problems,
				usagef("unknown binary %q (known: %s)%s", name, strings.Join(Names(), ", "), suggest.Hint(name, Names())))
		}
	}
	return errors.Join(problems...)
}
