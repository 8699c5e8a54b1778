// Package kubeadm makes a cluster out of any cloud's machines. Each machine gets
// one startup script, and nothing logs in to it: the certificates are made here,
// so the kubeconfig is known before the first machine boots.
package kubeadm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// APIPort is where the API servers, and the balancer in front of them, listen.
const APIPort = 6443

// Cloud is one cluster's view of the account that it lives in.
type Cloud interface {
	Machines
	// Prepare creates all that must exist before the first machine.
	Prepare(ctx context.Context) (Site, error)
	// Balance adds a replica to the API's balancer, or takes it out.
	Balance(ctx context.Context, replica Machine, serving bool) error
	// AllowAPI makes ranges the only ones that may reach the API's balancer.
	AllowAPI(ctx context.Context, ranges []string) error
	// Parts returns the cloud's components for a version of Kubernetes. It follows Prepare.
	Parts(version string) (Parts, error)
}

// Machines runs the machines of one cluster.
type Machines interface {
	// Launch returns when the machine runs, with its ID and Address set. It may wrap cloud.ErrStockout.
	Launch(ctx context.Context, machine Machine, script string) (Machine, error)
	// EraseScript keeps the script that a replica was launched with from being read again.
	EraseScript(ctx context.Context, replica Machine) error
	List(ctx context.Context) ([]Machine, error)
	Terminate(ctx context.Context, machine Machine) error
	Power(ctx context.Context, machine Machine, on bool) error
	Console(ctx context.Context, machine Machine) (string, error)
}

// Machine is an instance. Its Name is also that of its Node.
type Machine struct {
	Name, Zone string
	ID         string // the cloud's own name for it
	Address    string // its public one, while it runs
}

// Site is what Prepare made.
type Site struct {
	// Host is the name or address of the API's balancer.
	Host  string   `json:"host"`
	Zones []string `json:"zones"`
	// ProviderID is the pattern of a Node's providerID. It may hold @ZONE@, @NAME@ and @INSTANCE@.
	ProviderID string `json:"providerID"`
}

// Deployer is the part of a deployer that is the same on every cloud.
type Deployer struct {
	Host    deployers.Host
	Connect func(context.Context, deployers.Ref) (Cloud, error)
	// NoCredentials, if set, tells whether a cluster's replicas are without cloud credentials.
	NoCredentials func(deployers.Options) bool
}

type role string

const (
	replica role = "control"
	worker  role = "node"
)

// IsReplica reports whether m belongs to the control plane.
func (m Machine) IsReplica() bool { return m.is(replica) }

func (m Machine) is(r role) bool {
	return strings.HasSuffix(strings.TrimRight(m.Name, "0123456789"), "-"+string(r)+"-")
}

func (m Machine) number() int {
	n, _ := strconv.Atoi(m.Name[strings.LastIndex(m.Name, "-")+1:])
	return n
}

func machineName(ref deployers.Ref, r role, number int) string {
	return fmt.Sprintf("%s-%s-%d", cloud.Prefix(ref), r, number)
}

// ofRole returns the machines of a role, oldest first, and the next free number.
func ofRole(machines []Machine, r role) (chosen []Machine, next int) {
	chosen = slices.DeleteFunc(slices.Clone(machines), func(m Machine) bool { return !m.is(r) })
	slices.SortFunc(chosen, func(a, b Machine) int { return cmp.Compare(a.number(), b.number()) })
	if len(chosen) == 0 {
		return nil, 1
	}
	return chosen, chosen[len(chosen)-1].number() + 1
}
