// Package ledger remembers, across processes and crashes, which clusters exist
// and which run answers for each:
//
//	clusters/NAME/record.json   a Record
//	clusters/NAME/layers/       a Layer for each step that has begun on it
//	clusters/NAME/state/        the deployer's Ref.StateDir
//	runs/ID/run.json            a Recovery, while that run lives or awaits recovery
//
// Whether a process lives is told by the lock that it holds, never by its pid.
package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// schema is the version of record.json, run.json and the layers.
const schema = 1

var errNewer = errors.New("written by a newer kubetest")

// Phase is how far a cluster has come.
type Phase string

// The phases, in order.
const (
	Reserved Phase = "reserved" // nothing was created yet
	Creating Phase = "creating" // Up began and has not succeeded
	Up       Phase = "up"
	Removing Phase = "removing" // Down began and has not succeeded
)

// Record is all that another process needs to use or remove a cluster.
type Record struct {
	Schema  int           `json:"schema"`
	Ref     deployers.Ref `json:"ref"`
	Plugin  string        `json:"plugin,omitempty"` // the executable, if the deployer is one
	Created time.Time     `json:"created"`
	Phase   Phase         `json:"phase"`
	// Project is the directory that the cluster belongs to. Without one, it belongs to all.
	Project string `json:"project,omitempty"`
	// Variant is the one of a matrix that the cluster was made for.
	Variant string `json:"variant,omitempty"`
	// Spare is set while the cluster waits for a run to take it.
	Spare *Spare `json:"spare,omitempty"`

	// Holder is the run that answers for the cluster. Without one, the cluster
	// is kept until Expires, or for ever if that is zero.
	Holder  *Holder   `json:"holder,omitempty"`
	Expires time.Time `json:"expires,omitzero"`

	Release release.Release   `json:"release,omitzero"`
	Spec    deployers.Spec    `json:"spec"`
	Cluster deployers.Cluster `json:"cluster"`
	Addons  []Addon           `json:"addons,omitempty"`

	// Initial is the release that the cluster had before its first upgrade. NodesBehind says that the last left the nodes out.
	Initial     *release.Release `json:"initial,omitempty"`
	NodesBehind bool             `json:"nodesBehind,omitempty"`
	// OptionFiles has the digest of each file that an option named when the cluster was made.
	OptionFiles map[string]string `json:"optionFiles,omitempty"`

	// SetUp is the set-up that the file gave the cluster, in the form of kubetest.yaml. Without a Provenance, it has the flags' too.
	SetUp      string      `json:"setUp,omitempty"`
	Provenance *Provenance `json:"provenance,omitempty"`
	// Images has the ID of each image that the cluster was given, or "" if that was cut short.
	Images map[string]string `json:"images,omitempty"`
	// Pushed has every image that may be in a registry for the cluster, its earlier builds too.
	Pushed []Pushed `json:"pushed,omitempty"`
	// Layered says that the cluster's steps have layers. Until then Done and Cleanups have those that an earlier release ran.
	Layered bool     `json:"layered,omitempty"`
	Done    []string `json:"done,omitempty"`
	// Applied says that an apply step has begun on it.
	Applied bool `json:"applied,omitempty"`
	// Cleanups run before those of the layers, the last first.
	Cleanups []Cleanup `json:"cleanups,omitempty"`
	// Gone says that the cluster is removed, or was never ours, and that the record stays for cleanups that could not start, or for Pushed.
	Gone bool `json:"gone,omitempty"`
}

// Provenance says where a cluster's settings came from, so that a later command can tell which of them have changed.
type Provenance struct {
	File    string `json:"file,omitempty"`
	Profile string `json:"profile,omitempty"`
	// FromFile and Typed name the settings that shaped the cluster.
	FromFile []string `json:"fromFile,omitempty"`
	Typed    []string `json:"typed,omitempty"`
	// TypedSetUp is what the flags of the command that made the cluster added to the set-up, in the form of kubetest.yaml.
	TypedSetUp string `json:"typedSetUp,omitempty"`
}

// NodesKey names the number of nodes in a Provenance.
const NodesKey = "nodes"

// Spare describes a cluster that nobody has used.
type Spare struct {
	// Key identifies the settings that it was made with.
	Key    string   `json:"key"`
	Addons []string `json:"addons,omitempty"`
}

// Cleanup is a command that undoes a step. It is saved before the step acts, so that any process can run it.
type Cleanup struct {
	Name    string   `json:"name"` // of its own step
	Command []string `json:"command"`
	Dir     string   `json:"dir"`
	// Env is added to the environment of a test.
	Env []string `json:"env,omitempty"`
	// Home is its step's key of that name.
	Home string `json:"home,omitempty"`
	// Failure is the class of its failure. If it is empty, that does not fail the run.
	Failure events.Class `json:"failure,omitempty"`
}

// Pushed is an image that was pushed for a cluster. It is saved before the registry has it, so that any process can delete it.
type Pushed struct {
	Name     string `json:"name"`     // with its tag
	Manifest string `json:"manifest"` // its digest
}

// Holder is a run, and what it was asked to do with the cluster at its end.
type Holder struct {
	Run  string        `json:"run"`
	Fate Fate          `json:"fate"`
	TTL  time.Duration `json:"ttl,omitempty"`
}

// Fate is what becomes of a cluster when its run ends.
type Fate string

// The fates.
const (
	Remove Fate = "remove"
	Keep   Fate = "keep"   // unless Up failed
	Debug  Fate = "debug"  // keep it even though Up failed
	Forget Fate = "forget" // it is somebody else's: drop the record, touch nothing
)

// Addon is an add-on whose installation began.
type Addon struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
}

// Stays reports whether the cluster is meant to outlast its holder.
func (r Record) Stays() bool {
	return r.Holder != nil && (r.Holder.Fate == Keep && r.Phase == Up || r.Holder.Fate == Debug && r.Phase != Removing)
}

// Expired reports whether a kept cluster's time is over.
func (r Record) Expired(now time.Time) bool {
	return r.Holder == nil && !r.Expires.IsZero() && !now.Before(r.Expires)
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// CheckName refuses what cannot be the name of a cluster.
func CheckName(name string) error {
	if len(name) > 63 || !namePattern.MatchString(name) {
		return fmt.Errorf("%q cannot name a cluster: use up to 63 letters, digits, dots, dashes and underscores, "+
			"starting with a letter or digit", name)
	}
	return nil
}

// Ledger is the directory KUBETEST_HOME.
type Ledger struct {
	Home string
}

func (l Ledger) clusterDir(name string) string { return filepath.Join(l.Home, "clusters", name) }

// LogPath names a log file that goes away with the named cluster.
func (l Ledger) LogPath(name, log string) string {
	return filepath.Join(l.clusterDir(name), log+".log")
}

// StateDir returns the Ref.StateDir of the named cluster.
func (l Ledger) StateDir(name string) string { return filepath.Join(l.clusterDir(name), "state") }

// Read returns a cluster's record, or an error that is fs.ErrNotExist.
func (l Ledger) Read(name string) (Record, error) {
	var record Record
	err := readVersioned(filepath.Join(l.clusterDir(name), recordFile), &record)
	return record, err
}

// List returns the records that can be read, by name, and an error for the others.
func (l Ledger) List() ([]Record, error) {
	names, err := subdirectories(filepath.Join(l.Home, "clusters"))
	var records []Record
	for _, name := range names {
		record, readErr := l.Read(name)
		if readErr == nil {
			records = append(records, record)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	return records, err
}

func subdirectories(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func readVersioned[T Record | Recovery | Layer](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var version struct{ Schema int }
	if err = json.Unmarshal(data, &version); err == nil && version.Schema > schema {
		return fmt.Errorf("%s was %w (schema %d); use that one", path, errNewer, version.Schema)
	}
	if err == nil && version.Schema < 1 {
		err = errors.New("it has no schema")
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w); remove by hand what it stood for, then its directory", path, err)
	}
	return nil
}
