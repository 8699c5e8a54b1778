package config

import (
	"context"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Dialect is another program's command line. Nothing else knows its flags.
// It is a pointer to a struct, whose Setting fields join the document's.
type Dialect interface {
	Syntax() Syntax
	// Defaults returns a patch with what must be known before the job's cluster is looked for.
	Defaults(d *Document, getenv func(string) string) *Document
	// Translate says what its settings mean for the target. Both it and the result's Extend add to problems.
	Translate(ctx context.Context, d *Document, target Target, problems *usage.Problems) Translation
}

// Syntax is what a dialect changes in the reading of flags.
type Syntax struct {
	Aliases []Alias
	// Refuse, if set, returns why a flag such as --charts, or a --deployment=NAME, is gone; or nil.
	Refuse func(word string) error
	// Repeats lets the last value of any repeated flag count.
	Repeats bool
}

// Alias is a dialect's name for one of the document's flags.
type Alias struct{ Name, Flag string }

// Target is the cluster that a document means.
type Target struct {
	Environment cluster.Environment
	// Deployer is zero if there is no such deployment.
	Deployer cluster.Deployer
	// Kept is the cluster's record, if it has one.
	Kept *ledger.Record
}

// Translation is a dialect's part in one job. Every field may be zero.
type Translation struct {
	Patch *Document
	// OwnTests says that Extend adds the tests that --test and --suite ask for.
	OwnTests bool
	// ChecksSelection says that Extend reports the settings about tests that would reach nothing.
	ChecksSelection bool
	// Env joins the environment of every process.
	Env []string
	// Rerun, if set, is the command that repeats the job, since the document cannot spell it.
	Rerun []string
	// Extend adds what no setting stands for, once the job has its release and its steps.
	Extend func(*job.Job)
	// Replaces reports whether the job removes a recorded cluster of its own name by itself.
	Replaces func(job.Clusters, ledger.Record) bool
}

func (d *Document) syntax() Syntax {
	if d.Dialect == nil {
		return Syntax{}
	}
	return d.Dialect.Syntax()
}

// Refuse returns why the document's dialect no longer has a flag, or nil.
func (d *Document) Refuse(word string) error {
	if refuse := d.syntax().Refuse; refuse != nil {
		return refuse(word)
	}
	return nil
}
