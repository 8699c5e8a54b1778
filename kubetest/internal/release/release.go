// Package release turns --extract and --build into Kubernetes binaries on this
// machine, and moves builds to and from buckets.
package release

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/environ"
)

// DefaultVersion is what runs when --extract is not given.
const DefaultVersion = "v1.34.3"

// NewestMinor is the newest Kubernetes that "make test-versions" covers.
const NewestMinor = "v1.37"

// Tested returns the release of each minor version that it covers, oldest first.
func Tested() []string {
	return []string{"v1.32.3", "v1.33.4", DefaultVersion, "v1.35.12", "v1.36.8", "v1.37.3"}
}

// Release is one build of Kubernetes. It is saved with a cluster, so that later
// commands use the same build whatever its marker says by then.
type Release struct {
	// Version is empty only for local binaries that do not tell theirs.
	Version string `json:"version"`
	// URL is where the files are published: URL/bin/OS/ARCH/NAME. It is empty for local ones.
	URL string `json:"url,omitempty"`
	// Chosen says that the user asked for this build, which is otherwise our default.
	Chosen bool `json:"chosen,omitempty"`
	// Marker is the --extract value that Version was looked up by.
	Marker string `json:"marker,omitempty"`
	// Bucket is URL as gs://..., for a build that is read through the Store.
	Bucket string `json:"bucket,omitempty"`
	// Path is the local directory or tarball that holds the build.
	Path string `json:"path,omitempty"`
	// SourceTree is the checkout that it was built in.
	SourceTree string `json:"sourceTree,omitempty"`
	// Variant tells a private build from others of the same Version, in the cache.
	Variant string `json:"variant,omitempty"`
}

// Fetcher finds releases and their binaries. Only CacheDir is required. It is
// safe for concurrent use, also by several processes.
type Fetcher struct {
	CacheDir string
	// ReleaseURL is a mirror of the official release host.
	ReleaseURL string
	// Sources is what ParseSources returned; nil is the default order.
	Sources []Source
	// Env is the environment for conda, go and make; nil is our own.
	Env []string
	// Etcd is a program that acts as etcd when it has that name, as kubetest's own binary
	// does. A copy of it is the etcd of every release; without one, the module source builds etcd.
	Etcd string
	// Log's Warn is a line on the console, its Info the step's progress.
	Log *slog.Logger
	// Output receives what commands print.
	Output io.Writer
	// Progress is called concurrently as files arrive; total is -1 if unknown.
	// The last call for a file, whatever the outcome, has done == total.
	Progress func(name string, done, total int64)
	// Store reads and writes gs:// addresses.
	Store bucket.Store
}

func (f Fetcher) log() *slog.Logger { return cmp.Or(f.Log, slog.New(slog.DiscardHandler)) }

func (f Fetcher) environ(extra ...string) []string {
	if f.Env == nil {
		return append(os.Environ(), extra...)
	}
	return append(append([]string{}, f.Env...), extra...)
}

func (f Fetcher) getenv(name string) string { return environ.Get(f.environ(), name) }

// fingerprint is a short name for a list of facts.
func fingerprint(facts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(facts, "\x00"))))
}

func usagef(format string, args ...any) error {
	return events.Classify(events.Usage, fmt.Errorf(format, args...))
}

// classify blames the infrastructure for what has no class yet, unless we were stopped.
func classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); cause != nil {
		if errors.Is(err, cause) {
			return err
		}
		return cause
	}
	return events.Classify(events.ClassOf(err, events.Infrastructure), err)
}
