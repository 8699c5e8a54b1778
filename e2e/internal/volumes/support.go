package volumes

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// otherNodes is how many more nodes are tried before a cluster is taken to lack NFS.
const otherNodes = 2

// mountFailure is what a kubelet reported of a mount. It is zero if there was no failure.
type mountFailure struct{ node, message string }

func (s *server) mountFailure(ctx context.Context, pod string) (mountFailure, error) {
	failedMounts := metav1.ListOptions{FieldSelector: "reason=FailedMount,involvedObject.name=" + pod}
	events, err := s.f.Client.CoreV1().Events(s.f.Namespace).List(ctx, failedMounts)
	if err != nil {
		return mountFailure{}, err
	}
	for _, event := range events.Items {
		if strings.Contains(event.Message, "mount failed") { // others are about the service account's volume
			return mountFailure{node: event.Source.Host, message: event.Message}, nil
		}
	}
	return mountFailure{}, nil
}

// lackOfNFS returns the line in which mount says that a node has no helper or no kernel module for NFS.
func lackOfNFS(output string) string {
	complaint := regexp.MustCompile(`mount(\.nfs)?: .*(helper program|unknown filesystem type|` +
		`No such device|Protocol not supported|Operation not permitted).*`)
	return complaint.FindString(output)
}

// requireNFS does nothing unless failure shows that its node lacks NFS. Then it skips the spec if
// the other nodes lack it too. If they do not, that one node is broken, and the spec fails.
func (s *server) requireNFS(ctx context.Context, failure mountFailure) {
	ginkgo.GinkgoHelper()
	cause := lackOfNFS(failure.message)
	if cause == "" {
		return
	}
	tried := 0
	for _, node := range s.f.RequireNodes(ctx, 1) {
		if node.Name == failure.node || tried == otherNodes {
			continue
		}
		tried++
		probe := client{name: fmt.Sprint("probe-", tried), node: node.Name, volume: s.inline()}
		s.start(ctx, probe)
		if s.awaitClients(ctx, probe) == (mountFailure{}) {
			ginkgo.Fail(fmt.Sprintf("%s can mount NFS, but %s cannot. Its FailedMount event says: %s", node.Name, failure.node, cause))
		}
	}
	ginkgo.Skip(fmt.Sprintf("needs nodes that can mount NFS, and the FailedMount event on %s says: %s", failure.node, cause))
}
