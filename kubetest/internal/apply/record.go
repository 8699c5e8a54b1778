package apply

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

const recordSchema = 2

// record is what later commands need to know of earlier ones on the same cluster. An object is in it before
// the object is sent, so the record alone never shows that something is ours: see holdOf.
type record struct {
	Schema int `json:"schema"`
	// Steps are those that were begun and not removed, in order.
	Steps    []string         `json:"steps,omitempty"`
	Objects  map[string]entry `json:"objects,omitempty"` // by address.key
	Releases []releaseEntry   `json:"releases,omitempty"`
}

// entry is one object of the record.
type entry struct {
	address
	Stage stage  `json:"stage"`
	Wants []want `json:"wants,omitempty"`
	// UID is set once we are known to hold the object.
	UID types.UID `json:"uid,omitempty"`
	// Adopted says that the object of that UID is somebody else's.
	Adopted bool `json:"adopted,omitempty"`
	// Originals names each Secret of old values that it may fall to us to delete.
	Originals []string `json:"originals,omitempty"`
	// Release names the Helm release that makes the object for us.
	Release string `json:"release,omitempty"`
	// Unmarked says that schema 1 listed the object as created, which it did without a UID or a mark.
	Unmarked bool `json:"unmarked,omitempty"`
	// Manifest is the digest of what was last applied, and Seen that of what the object then held in those fields.
	Manifest string `json:"manifest,omitempty"`
	Seen     string `json:"seen,omitempty"`
	// Superseded says that an upgrade of its release has deleted the object.
	Superseded bool `json:"superseded,omitempty"`
	// Claims are those of a StatefulSet that is about to go, by name.
	Claims map[string]types.UID `json:"claims,omitempty"`
}

// want is a step's need of an object.
type want struct {
	Step string `json:"step"`
	// Manifest is a digest. It is empty if the step only needs the object to exist.
	Manifest string `json:"manifest,omitempty"`
}

func (e entry) wantOf(step string) int {
	return slices.IndexFunc(e.Wants, func(w want) bool { return w.Step == step })
}

// edit changes an object's entry, if it has one.
func (r *record) edit(a address, change func(*entry)) {
	if e, found := r.Objects[a.key()]; found {
		change(&e)
		r.Objects[a.key()] = e
	}
}

// entries returns those that keep chooses, in a stable order.
func (r *record) entries(keep func(entry) bool) (found []entry) {
	for _, key := range slices.Sorted(maps.Keys(r.Objects)) {
		if keep(r.Objects[key]) {
			found = append(found, r.Objects[key])
		}
	}
	return found
}

// store is the directory that holds the record, and each manifest that was applied.
type store string

func (s store) file() string { return filepath.Join(string(s), "applied.json") }

func (s store) load() (*record, error) {
	r := &record{Schema: recordSchema, Objects: map[string]entry{}}
	data, err := os.ReadFile(s.file())
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err == nil && r.Schema == 1 {
		err = r.migrate(data)
	}
	if err == nil && r.Schema != recordSchema {
		err = errors.New("a newer kubetest wrote it")
	}
	if err != nil {
		return nil, events.Classify(events.Infrastructure, fmt.Errorf("read %s: %w", s.file(), err))
	}
	return r, nil
}

// migrate reads schema 1, in which a step was known by the path of its manifests.
func (r *record) migrate(data []byte) error {
	var old struct {
		Created []entry              `json:"created"`
		Listed  map[string][]address `json:"listed"`
	}
	if err := json.Unmarshal(data, &old); err != nil {
		return err
	}
	r.Schema, r.Steps = recordSchema, slices.Sorted(maps.Keys(old.Listed))
	for _, e := range old.Created {
		e.Unmarked = true
		r.Objects[e.key()] = e
	}
	for _, path := range r.Steps {
		for _, a := range old.Listed[path] {
			r.edit(a, func(e *entry) { e.Wants = append(e.Wants, want{Step: path}) })
		}
	}
	return nil
}

// update changes the record as it is on disk now, so that commands which run at once lose none of each
// other's changes. It goes on after ctx has ended, since what has happened must still be noted.
func (s store) update(change func(*record)) error {
	lock := flock.New(s.file() + ".lock")
	if err := lock.Lock(); err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	defer func() { _ = lock.Close() }()
	r, err := s.load()
	if err != nil {
		return err
	}
	change(r)
	data, err := json.Marshal(r)
	if err == nil {
		err = atomicfile.Write(s.file(), data, 0o600)
	}
	return events.Classify(events.Infrastructure, err)
}

func (s store) manifestFile(digest string) string {
	return filepath.Join(string(s), "manifests", digest+".json")
}

// keep stores a manifest under its digest.
func (s store) keep(manifest *object) (string, error) {
	sum := digest(manifest)
	if _, err := os.Stat(s.manifestFile(sum)); err == nil {
		return sum, nil
	}
	data, err := manifest.MarshalJSON()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(s.manifestFile(sum)), 0o700)
	}
	if err == nil {
		err = atomicfile.Write(s.manifestFile(sum), data, 0o600)
	}
	return sum, events.Classify(events.Infrastructure, err)
}

// manifest returns nil for a digest that keep has not given.
func (s store) manifest(digest string) *object {
	manifest := &object{}
	if data, err := os.ReadFile(s.manifestFile(filepath.Base(digest))); err != nil || manifest.UnmarshalJSON(data) != nil {
		return nil
	}
	return manifest
}

// digest takes only what came from JSON, or is as plain.
func digest[T any](value T) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(value)
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// Namespaces returns those to which something was applied, on the cluster whose StateDir is dir.
func Namespaces(dir string) ([]string, error) {
	r, err := store(dir).load()
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, e := range r.Objects {
		if e.groupKind() == namespaceKind {
			found[e.Name] = true
		} else if e.Namespace != "" {
			found[e.Namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}
