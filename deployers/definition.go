package deployers

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/kubetest/kubetest/internal/environ"
	"github.com/kubetest/kubetest/signals/proc"
)

// Definition makes a deployer available as --deployment=Name.
type Definition struct {
	Name    string
	Summary string
	Options []Option
	// OpenOptions accepts keys that Options does not list.
	OpenOptions bool
	// DownTime is the least time that Down is given, however short --timeout is.
	DownTime time.Duration
	// ReadyTime is how long applied objects may take to become ready. 0 is five minutes, which allows for pulls.
	ReadyTime time.Duration
	// PerRun says that Up makes nothing worth keeping, so tests without --up or --cluster imply --up and
	// --down, and what kubetest.yaml would install is left out.
	PerRun bool
	// FindsCluster says that the deployer finds its cluster by its options, so that it can test and remove one that has no record.
	FindsCluster bool
	// Roles are the jobs that the deployer re-executes the binary for.
	Roles []proc.Role
	// New is called once per step and must do no work.
	New func(Host) Deployer
}

// HasOption reports whether Options lists the key.
func (d Definition) HasOption(key string) bool {
	return slices.ContainsFunc(d.Options, func(option Option) bool { return option.Key == key })
}

// Host is what the runner lends a deployer or an add-on for one step. No field is nil.
type Host struct {
	// Log's Info shows as the step's progress, Warn stays on the console, Debug goes to the step's log only.
	Log *slog.Logger
	// Output is the step's log, for the output of commands. It is safe for concurrent use.
	Output io.Writer
	// Env is the user's environment without KUBECONFIG. Clone it before appending.
	Env []string
	// Redact keeps a secret out of everything that the run prints or stores.
	Redact func(secret string)
}

// Getenv returns the value of a variable in Env.
func (h Host) Getenv(name string) string { return environ.Get(h.Env, name) }

// Addon makes an add-on available as --addons=Name.
type Addon struct {
	Name    string
	Summary string
	// Feature is what it provides. It is installed by default when a selected
	// built-in spec is labelled "Feature:" + Feature.
	Feature string
	// Deployments lists where it works.
	Deployments []string
	// Standalone says that Install uses nothing of the cluster, so that it can run beside Up. It then gets an empty Cluster.
	Standalone bool
	// Options have keys of the form Name + ".setting".
	Options []Option
	Roles   []proc.Role
	New     func(Host) Installer
}

// Installer adds to a running cluster what a cloud would provide. It may also
// be a BinaryUser, a LogCollector, a Watcher and any of the abilities that suites use.
type Installer interface {
	// Install returns, when the add-on works, the features and timeouts that it
	// adds to cluster. Add-ons are installed concurrently, each at most once.
	Install(ctx context.Context, ref Ref, want Spec, cluster Cluster) (Cluster, error)
	// Remove undoes what would outlast the cluster, however far Install got. It
	// runs before Down and is repeatable. Processes owned by ref.ID need no removing.
	Remove(ctx context.Context, ref Ref) error
}
