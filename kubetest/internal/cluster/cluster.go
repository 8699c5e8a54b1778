// Package cluster is a run's hold on a cluster: its record in the ledger, its build of
// Kubernetes and its lease, and the calls that change it. It knows no concrete deployer.
package cluster

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

// KubeconfigOption is how a deployer is told of a cluster that it did not create.
const KubeconfigOption = "kubeconfig"

// Manager is what a run's handles share. That of a dry run has only an Environment.
type Manager struct {
	Environment Environment
	Journal     *ledger.Journal
	Reporter    Reporter
	Redactor    *rundir.Redactor
}

// Reporter is told what happens to a run's clusters.
type Reporter interface {
	events.Sink
	Noticef(format string, args ...any)
	// Problem fails the run, and Abort also ends its work.
	Problem(events.Class, error)
	Abort(events.Class, error)
}

// Request is what a cluster is made of.
type Request struct {
	Deployer Deployer
	Options  deployers.Options
	// Spec holds what the user chose; the version and the binaries are filled in from the Build.
	Spec deployers.Spec
	// Addons are installed in any case.
	Addons []deployers.Addon
	// AllowSkew accepts an API server of another version than the chosen one.
	AllowSkew bool
	// SetUp, Provenance and Variant go into the record.
	SetUp, Variant string
	Provenance     *ledger.Provenance
}

// Policy is what a run means to do with a cluster at its end.
type Policy struct {
	Fate          ledger.Fate
	KeepOnFailure bool
	// TTL is how long a cluster is kept, and Life how long it can be needed in all. For both, 0 is for ever.
	TTL, Life time.Duration
}

// Handle is a run's hold on one cluster. One step at a time works on it.
type Handle struct {
	Request
	Policy Policy
	Build  *Build
	// Exported holds the variables that steps have set for later ones.
	Exported []string

	manager *Manager
	name    string
	// draft stands for the record until the cluster is in the ledger, as it never is in a dry run.
	draft  ledger.Record
	entry  *ledger.Entry
	lease  *heartbeat // nil without a lease
	layers layers

	replaced int // how often
	outcome  outcome
	usable   bool         // it was up at some time in this run
	created  bool         // this run brought it up
	version  string       // of its API server
	gone     bool         // Down succeeded
	owes     bool         // a cleanup could not start
	damaged  error        // why some layers could not be read
	extended bool         // it would end by itself later than its record says
	changing atomic.Int32 // calls that change it and have not returned
	copies   atomic.Int32 // of its kubeconfig
	amending sync.Mutex
}

// Handle returns a handle for a cluster that is yet to be opened or created.
func (m *Manager) Handle(name string, request Request, policy Policy, build *Build) *Handle {
	c := &Handle{Request: request, Policy: policy, Build: build, manager: m, name: name}
	c.draft.Ref = c.newRef(name, "ID", time.Now())
	return c
}

// Name changes when a spare takes the cluster's place.
func (c *Handle) Name() string { return c.name }

// Generation counts, from 1, the clusters that the handle has stood for.
func (c *Handle) Generation() int { return c.replaced + 1 }

// Record returns the cluster's record or, before it is in the ledger, a draft.
func (c *Handle) Record() *ledger.Record {
	if c.entry == nil {
		return &c.draft
	}
	return &c.entry.Record
}

// Ref identifies the cluster to its deployer.
func (c *Handle) Ref() deployers.Ref { return c.Record().Ref }

// Recorded reports whether the cluster is in the ledger, and its account still ours.
func (c *Handle) Recorded() bool { return c.entry != nil && !c.lease.isLost() }

// MayExist reports whether something may exist that we may call the deployer about.
func (c *Handle) MayExist() bool {
	return c.changing.Load() == 0 && c.Recorded() && c.entry.Phase != ledger.Reserved
}

// Usable reports whether the cluster was up at some time in this run.
func (c *Handle) Usable() bool { return c.usable }

// Created reports whether this run brought the cluster up.
func (c *Handle) Created() bool { return c.created }

// UserEnv is the environment that commands on the cluster start from.
func (c *Handle) UserEnv() []string { return c.manager.Environment.PrivateEnv() }

// Gone reports whether Down has succeeded.
func (c *Handle) Gone() bool { return c.gone }

// ServerVersion is what the API server last said, or "".
func (c *Handle) ServerVersion() string { return c.version }

// SetOption gives an option to a cluster that is not yet in the ledger.
func (c *Handle) SetOption(key, value string) {
	c.Options = WithOption(c.Options, key, value)
	c.draft.Ref.Options = WithOption(c.draft.Ref.Options, key, value)
}

// WithOption returns a copy, since Requests and Refs share their options.
func WithOption(options deployers.Options, key, value string) deployers.Options {
	changed := deployers.Options{}
	maps.Copy(changed, options)
	changed[key] = value
	return changed
}

// As returns the cluster's deployer as one of its optional interfaces.
func As[Ability any](c *Handle, host deployers.Host) (Ability, bool) {
	return deployers.As[Ability](c.Deployer.New(host), c.Ref())
}

// Open locks a cluster of the ledger: for this run alone, or else against removal.
func (c *Handle) Open(ctx context.Context, alone bool) (err error) {
	open := c.manager.Journal.Share
	if alone {
		open = c.manager.Journal.Open
	}
	entry, err := open(ctx, c.name)
	if err != nil {
		return err
	}
	if c.Deployer, err = c.manager.Environment.DeployerOf(entry.Record); err != nil {
		entry.Close()
		return fmt.Errorf("cluster %s: %w", c.name, err)
	}
	c.entry = entry
	c.damaged = c.readLayers() // which must not stop a removal
	c.hideSecrets()
	return nil
}

// Peek reads the cluster's record into the draft, for a dry run. One that cannot be read is described as it was asked for.
func (c *Handle) Peek() {
	environment := c.manager.Environment
	if record, err := environment.Ledger.Read(c.name); err == nil {
		c.draft = record
		_ = c.readLayers()
		if deployer, err := environment.DeployerOf(record); err == nil {
			c.Deployer = deployer
		}
	}
}

// Hold makes the run answer for a cluster that it opened alone, so that the policy holds even if the run dies.
func (c *Handle) Hold() error {
	c.entry.Holder = c.holder(c.Policy.Fate)
	return c.entry.Save()
}

func (c *Handle) holder(fate ledger.Fate) *ledger.Holder {
	return &ledger.Holder{Run: c.manager.Journal.ID, Fate: fate, TTL: c.Policy.TTL}
}

// Amend changes and saves the record, which runs that share the cluster may have changed too.
func (c *Handle) Amend(ctx context.Context, change func(*ledger.Record)) error {
	c.amending.Lock()
	defer c.amending.Unlock()
	if c.entry == nil {
		change(&c.draft)
		return nil
	}
	return c.entry.Amend(ctx, func() error {
		change(&c.entry.Record)
		return c.entry.Save()
	})
}

// Directory is where the ledger keeps the cluster.
func (c *Handle) Directory() string { return filepath.Dir(c.Ref().StateDir) }

// Close lets go of the cluster and changes nothing.
func (c *Handle) Close() {
	if c.entry != nil {
		c.entry.Close()
	}
}

// change brackets a call that changes the cluster. Down must not run beside one that never returned.
func (c *Handle) change() (done func()) {
	c.changing.Add(1)
	return func() { c.changing.Add(-1) }
}

// hideSecrets teaches the redactor the cluster's credentials, and the secrets of every other command on it.
func (c *Handle) hideSecrets() {
	redactor := c.manager.Redactor
	redactor.AddFrom(c.entry.Record)
	_ = redactor.Keep(c.entry.Ref.StateDir) // it may be gone, and no failure here may stop a removal
	paths := []string{c.entry.Ref.Kubeconfig()}
	if federation := c.entry.Cluster.Federation; federation != nil {
		paths = append(paths, federation.Hub.Kubeconfig)
		for _, member := range federation.Members {
			paths = append(paths, member.Kubeconfig)
		}
	}
	for _, path := range paths {
		_ = redactor.AddKubeconfig(path) // a missing or broken file is reported where it is needed
	}
}

func (c *Handle) event() *events.Cluster {
	event := &events.Cluster{ID: c.entry.Ref.ID, Name: c.name, Deployment: c.entry.Ref.Deployment, ServerVersion: c.version}
	for _, feature := range c.entry.Cluster.Features {
		if feature.Simulated != "" {
			event.Simulated = append(event.Simulated, feature.Name+": "+feature.Simulated)
		}
	}
	return event
}

// RemoveCommand is what a user types to remove the named cluster.
func RemoveCommand(name string) string { return "kubetest --down --cluster=" + name }

// usage marks a failure as the user's request's.
func usage(format string, args ...any) error {
	return events.Classify(events.Usage, fmt.Errorf(format, args...))
}
