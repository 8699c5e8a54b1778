package deployers

import (
	"context"
	"errors"
	"time"

	"github.com/kubetest/kubetest/signals/proc"
)

// The runner looks for these interfaces on a Deployer, with As.

// BinaryUser names the Kubernetes binaries that Up needs in Spec.Binaries. It must do no I/O.
type BinaryUser interface {
	Binaries(ref Ref) []string
}

// Preflighter checks, without creating anything, that Up can work. Spec.Binaries
// is not yet filled, and under "kubetest doctor" ref has no name or state.
type Preflighter interface {
	Preflight(ctx context.Context, ref Ref, want Spec) []Check
}

// Check is one finding of a preflight.
type Check struct {
	Name    string
	Detail  string // what was found, good or bad
	Remedy  string // what to do about it; empty when the check passed
	Failed  bool   // Up cannot work; a Remedy without Failed is a warning
	Misused bool   // the failure is wrong usage, such as a ref.Name that is taken
}

// Attacher reaches a cluster that kubetest did not create, for a run without
// --up. It does what Up does once the cluster exists.
type Attacher interface {
	Attach(ctx context.Context, ref Ref, want Spec) (Cluster, error)
}

// Commander tells --dry-run what a deployer made of scripts would run. It must do no I/O.
type Commander interface {
	Commands(ref Ref, want Spec, logDir string) Commands
}

// Commands are a deployer's scripts. Their Env holds only what is added to Host.Env.
type Commands struct {
	Prepare, Up, Logs, Down, ListResources []proc.Command
	// TestEnv is what Cluster.Env will hold.
	TestEnv []string
}

// LogCollector writes a cluster's logs into dir. It must work after a failed Up
// and with a dead API server, and keep what it has when ctx ends. The runner
// redacts the files afterwards.
type LogCollector interface {
	CollectLogs(ctx context.Context, ref Ref, dir string) error
}

// Watcher notices the death of a cluster that is up. Watch blocks until ctx
// ends, when it returns nil, or until the cluster breaks, when it says how.
type Watcher interface {
	Watch(ctx context.Context, ref Ref) error
}

// Finder finds clusters by their labels, for a sweep from another machine. Each
// Ref is enough for Down once the runner has given it a StateDir.
type Finder interface {
	Find(ctx context.Context, options Options) ([]Ref, error)
}

// ResourceLister lists, one line each, all that exists where ref's cluster
// lives, ours or not, for --check-leaked-resources.
type ResourceLister interface {
	ListResources(ctx context.Context, ref Ref) ([]string, error)
}

// Leaser borrows the account that a cluster lives in. The runner acquires before
// Preflight, saves the lease in the Ref, renews it until after Down, and deletes
// nothing once it is lost.
type Leaser interface {
	// Acquire returns nil when ref's options need no lease.
	Acquire(ctx context.Context, ref Ref) (*Lease, error)
	// Renew wraps ErrLeaseLost when the account is no longer ours; other errors are passing.
	Renew(ctx context.Context, lease Lease) error
	Release(ctx context.Context, lease Lease) error
}

// Lease is a borrowed account.
type Lease struct {
	Server    string        `json:"server"`
	Owner     string        `json:"owner"`
	Resource  string        `json:"resource"`
	Heartbeat time.Duration `json:"heartbeat"`
}

// ErrLeaseLost means that somebody else may hold the account now.
var ErrLeaseLost = errors.New("the lease is lost")
