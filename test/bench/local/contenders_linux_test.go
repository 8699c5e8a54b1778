//go:build bench

package local

import (
	"strconv"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// A contender's commands make a cluster, which goes when the test ends. It returns the kubeconfig.
type contender func(t *testing.T, dir tools, nodes int, flags ...string) (kubeconfig string, box *clitest.Sandbox)

func kubetest(t *testing.T, dir tools, nodes int, flags ...string) (string, *clitest.Sandbox) {
	box := clitest.NewFor(t, dir.path("kubetest"))
	box.Run(append([]string{"--up", "--cluster=bench", "--nodes=" + strconv.Itoa(nodes)}, flags...)...).Expect(0)
	return strings.TrimSpace(box.Run("kubeconfig").Expect(0).Stdout), box
}

func kwokctl(t *testing.T, dir tools, nodes int, flags ...string) (string, *clitest.Sandbox) {
	box := clitest.NewFor(t, dir.path("kwokctl")) // which kills what kwokctl leaves running
	box.Env = append(box.Env, "KWOK_WORKDIR="+box.Path("kwok"), "HOME="+box.Dir,
		"PATH="+string(dir), "KWOK_KUBE_VERSION="+clitest.DefaultVersion)
	box.Run(append([]string{
		"create", "cluster", "--runtime=binary", "--kubeconfig=" + box.Path("kubeconfig"),
		"--etcd-binary=" + dir.path("etcd"), "--kwok-controller-binary=" + dir.path("kwok"),
		"--kube-apiserver-binary=" + dir.path("kube-apiserver"), "--kube-scheduler-binary=" + dir.path("kube-scheduler"),
		"--kube-controller-manager-binary=" + dir.path("kube-controller-manager"),
		"--extra-args=kube-apiserver=advertise-address=192.0.2.1", // there is no route to find one by
	}, flags...)...).Expect(0)
	box.Run("scale", "node", "--replicas="+strconv.Itoa(nodes)).Expect(0)
	return box.Path("kubeconfig"), box
}
