package kubetest2

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

// state is the directory through which a cluster's processes talk.
type state string

const (
	startFile      = "start.json"   // without it, Up never began
	holdFile       = "hold"         // the tester waits until it is gone
	lockFile       = "lock"         // held while the program runs
	reportFile     = "tester.json"  // the tester's environment
	outcomeFile    = "outcome.json" // how the program ended; without it, it never ran
	dumpFile       = "dump.json"
	logFile        = "program.log"
	kubeconfigFile = "kubeconfig"
	artifactsDir   = "artifacts"
	junitFile      = artifactsDir + "/junit_runner.xml"
	metadataFile   = artifactsDir + "/metadata.json"

	pollTime = 50 * time.Millisecond
)

// start is what a later process needs to run the program again.
type start struct {
	Program string
	Dir     string
	Home    userKubeconfig
}

type outcome struct {
	// Unfinished says that the program runs, or was killed together with its parent.
	Unfinished bool
	// Failure says why the program failed, if it did.
	Failure     string
	BuildFailed bool
	// Removed says that its Down succeeded, or that it made nothing.
	Removed bool
	// DownFailure says why its Down failed, and ReportedTo is the run that was told so.
	DownFailure, ReportedTo string
}

// dump is where a run keeps the cluster's logs.
type dump struct{ Dir, Run string }

func stateOf(ref deployers.Ref) state { return state(filepath.Join(ref.StateDir, "kubetest2")) }

// owner tags the program. It is not the cluster's ID, whose processes a guardian kills
// after an unfinished Up: the program must live to give back what it has leased.
func owner(ref deployers.Ref) string { return ref.ID + "/kubetest2" }

func (s state) path(name string) string { return filepath.Join(string(s), name) }

func (s state) has(name string) bool { return exists(s.path(name)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// running reports whether the program, or the process that is about to start it, lives.
func (s state) running() bool {
	lock := flock.New(s.path(lockFile))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func save[T any](s state, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.WriteDurable(s.path(name), data, 0o600)
}

func load[T any](s state, name string) (value T, err error) {
	data, err := os.ReadFile(s.path(name))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// await polls until done, and meanwhile copies to output what the program prints after offset.
func (s state) await(ctx context.Context, output io.Writer, offset int64, done func() bool) error {
	err := wait.PollUntilContextCancel(ctx, pollTime, true, func(context.Context) (bool, error) {
		over := done()
		if output == nil {
			return over, nil
		}
		if log, err := os.Open(s.path(logFile)); err == nil {
			defer log.Close()
			n, _ := io.Copy(output, io.NewSectionReader(log, offset, math.MaxInt64-offset))
			offset += n
		}
		return over, nil
	})
	if err != nil {
		return context.Cause(ctx)
	}
	return nil
}
