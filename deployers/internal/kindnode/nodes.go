package kindnode

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
)

// OwnerLabel is on every container and volume that we create. Its value is the Ref's ID.
const OwnerLabel = "kubetest.io/id"

// SharedMount is where every node has SharedDir, read-write.
const SharedMount = "/kubetest/shared"

// SharedDir is a directory on the host that exists once Up has begun.
func SharedDir(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "shared") }

// Node is a container of a cluster. Its name is also that of its Kubernetes Node.
type Node struct {
	Name    string
	Running bool
}

// ControlPlane says whether the node runs the control plane.
func (n Node) ControlPlane() bool { return n.hasRole("control-plane") }

// Balancer says whether this is the proxy in front of several control planes, which is no Kubernetes Node.
func (n Node) Balancer() bool { return n.hasRole("external-load-balancer") }

// kind names a container CLUSTER-ROLE, and numbers it from the second on.
func (n Node) hasRole(role string) bool {
	return strings.HasSuffix(strings.TrimRight(n.Name, "0123456789"), "-"+role)
}

// Nodes lists the Kubernetes nodes that were created under ref, by name.
func (e Engine) Nodes(ctx context.Context, ref deployers.Ref) ([]Node, error) {
	nodes, err := e.Containers(ctx, OwnerLabel+"="+ref.ID)
	return slices.DeleteFunc(nodes, Node.Balancer), err
}

// Containers lists the containers, running or not, that have a label (KEY or KEY=VALUE), by name.
func (e Engine) Containers(ctx context.Context, label string) ([]Node, error) {
	listing, err := e.Text(ctx, "ps", "--all", "--filter", "label="+label, "--format", "{{.Names}} {{.Status}}")
	if err != nil {
		return nil, err
	}
	var nodes []Node
	for line := range strings.Lines(listing) {
		name, status, _ := strings.Cut(strings.TrimSpace(line), " ")
		nodes = append(nodes, Node{Name: name, Running: strings.HasPrefix(status, "Up")})
	}
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, nil
}
